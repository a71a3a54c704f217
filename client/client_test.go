package client_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func TestUnknownDriversAreRefused(t *testing.T) {
	_, err := client.Start(newNode(t, "raw_exec", "exe").config)
	contains(t, "error", fmt.Sprint(err), `unknown driver "exe"`)
}

// flaky fails two calls in three.
type flaky struct {
	transport.Caller
	calls atomic.Int64
}

func (f *flaky) Call(ctx context.Context, method string, request, reply any) error {
	if f.calls.Add(1)%3 != 0 {
		return unavailable(nil)
	}
	return f.Caller.Call(ctx, method, request, reply)
}

func TestNodeRegistersAndWorksThroughFailures(t *testing.T) {
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.Servers = &flaky{Caller: n.servers}
	n.config.Labels = map[string]string{"zone": "a", "kubernetes.io/hostname": "mine"}
	n.start().succeed(shell(`true`))

	registered := n.registered[0].Node
	equal(t, "max tasks", registered.MaxTasks, 128)
	equal(t, "drivers", fmt.Sprint(registered.Drivers), fmt.Sprint(n.client.Drivers()))
	equal(t, "abilities", registered.Abilities, structs.HostPrograms|structs.Features)
	for label, want := range map[string]string{
		"zone": "a", "kubernetes.io/hostname": "mine", "kubernetes.io/os": runtime.GOOS, "beta.kubernetes.io/arch": runtime.GOARCH,
	} {
		equal(t, label, registered.Labels[label], want)
	}
}

func TestStopBeforeStartNeverStarts(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	id := n.order(structs.Allocation{Task: shell(`echo ran`), Stop: true})
	report := n.reportOf(id)
	equal(t, "outcome", outcome(report.End), "no exit code")
	equal(t, "started at", report.StartedAt, 0)

	n.change(func() { n.forge(n.index, &structs.Allocation{ID: id, Task: shell(`echo ran`)}) })
	n.succeed(shell(`true`))
	equal(t, "lines", len(n.lines(id)), 0)
}

func (s *servers) forge(index structs.Index, allocations ...*structs.Allocation) {
	s.forged = append(s.forged, &msg.FeedReply{Allocations: allocations, QueryMeta: msg.QueryMeta{Index: index}})
}

func TestRepeatedAndOldOrdersDoNothing(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	runs := t.TempDir() + "/runs"
	task := shell(`echo >>%s`, runs)
	id := n.place(task)
	n.end(id)
	for range 2 {
		n.succeed(shell(`true`))
		n.change(func() {
			n.forge(n.index, &structs.Allocation{ID: id, Task: task})
			n.forge(n.index-1, &structs.Allocation{ID: 1000, Task: task})
		})
		n.succeed(shell(`true`))
		equal(t, "the old order is known", n.logs(msg.LogsRequest{Allocation: 1000}).Ended, false)
		must(t, n.client.Shutdown(t.Context()))
		n.start()
	}
	text, err := os.ReadFile(runs)
	must(t, err)
	equal(t, "runs", len(text), 1)
}

func TestReportsAreBoundedAndOneTooLargeHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	n.change(func() { n.refuse = unavailable })
	ids := []structs.AllocationID{n.place(withOutputs(shell(`head -c %d /dev/zero >out`, 2*limits.PlanBytes), "out"))}
	for range 6 {
		ids = append(ids, n.place(withOutputs(shell(`head -c %d /dev/zero >out`, limits.PlanBytes/3), "out")))
	}
	for _, id := range ids {
		n.lines(id)
	}
	n.change(func() {
		n.refuse = func(request *msg.ReportRequest) error {
			size := 0
			for _, report := range request.Reports {
				if report.End != nil && len(report.End.Outputs) > 0 {
					size += len(report.End.Outputs[0].Value)
				}
			}
			if size > limits.PlanBytes {
				return msg.Errorf(msg.CodeTooLarge, "too large")
			}
			return nil
		}
	})
	equal(t, "the large one", outcome(n.end(ids[0])), "exit 0; error: the task's outputs were refused: too large")
	for _, id := range ids[1:] {
		equal(t, "output", len(n.end(id).Outputs[0].Value), limits.PlanBytes/3)
	}
}

func TestLogsAreFollowedFromBeforeTheOrder(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	unknown := n.logs(msg.LogsRequest{Allocation: 1, Wait: time.Millisecond})
	equal(t, "an unknown allocation", fmt.Sprint(*unknown), fmt.Sprint(msg.LogsReply{}))

	path, open := gate(t)
	go n.place(shell(`echo one >&2; read _ <%s; printf 'two\nthree'`, path))
	first := n.logs(msg.LogsRequest{Allocation: 1, Wait: timeout})
	equal(t, "first line", first.Lines[0], msg.LogLine{At: first.Lines[0].At, Stderr: true, Text: "one"})
	equal(t, "ended", first.Ended, false)

	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err := transport.ClientLogs.Call(ctx, n.client.Methods(), &msg.LogsRequest{Allocation: 1, Offset: first.Next, Wait: time.Hour})
	equal(t, "a caller that gives up", err, context.DeadlineExceeded)
	_, err = transport.ClientLogs.Call(t.Context(), n.client.Methods(), &msg.LogsRequest{Allocation: 1, Offset: -1})
	equal(t, "a negative offset", msg.CodeOf(err), msg.CodeInvalid)

	open()
	equal(t, "log", strings.Join(n.lines(1), " "), "one two three")
	tail := n.logs(msg.LogsRequest{Allocation: 1, Tail: 1})
	equal(t, "tail", fmt.Sprint(len(tail.Lines), tail.Lines[0].Text, tail.Ended), "1threetrue")
}

func TestCleanupRemovesEverything(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	finished := n.place(shell(`mkdir -p a/b; chmod 0 a/b a; echo hello`))
	running := n.place(shell(`echo $$; exec sleep 600`))
	n.end(finished)
	pid := n.firstLine(running)
	n.change(func() {
		n.index++
		n.cleanup = []*structs.Cleanup{{ID: 9, Allocations: []structs.AllocationID{finished, running, 1000}, Index: n.index}}
	})
	n.until("the clean-up is confirmed", func() bool { return len(n.cleaned) == 1 && n.cleaned[0] == 9 })
	wantDead(t, "a task that the servers gave up", pid)
	equal(t, "log", fmt.Sprint(*n.logs(msg.LogsRequest{Allocation: finished})), fmt.Sprint(msg.LogsReply{}))
	for _, path := range []string{"/logs/1", "/logs/2", "/tasks/1", "/tasks/2"} {
		eventually(t, path+" is removed", func() bool { return !exists(n.config.DataDir + path) })
	}
}
