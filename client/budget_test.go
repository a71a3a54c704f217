package client_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (n *node) awaitLogs(want string) {
	n.Helper()
	eventually(n, "the node keeps the logs "+want, func() bool { return entries(n, n.config.DataDir+"/logs") == want })
}

func (n *node) awaitUsage(what string, holds func(*msg.DiskUsage) bool) {
	n.Helper()
	eventually(n, what, func() bool {
		usage, err := n.client.DiskUsage()
		must(n, err)
		return holds(usage)
	})
}

// awaitEmptyLedger waits until the supervisor has handed every allocation to the inventory.
func (n *node) awaitEmptyLedger() {
	n.Helper()
	eventually(n, "the ledger is empty", func() bool {
		l, err := ledger.Read(n.config.DataDir + "/journal")
		return err == nil && len(l.Notes(1))+len(l.Unconfirmed()) == 0
	})
}

// printing prints about 100 kB.
func printing(code int) *structs.Task {
	return shell(`yes %s | head -n 100; exit %d`, strings.Repeat("a", 1000), code)
}

func TestLogsAreEvictedByNamespaceOutcomeAndAge(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.DiskBudget.Bytes = 420_000
	n.start().firstLine(n.place(shell(`echo running; exec sleep 600`)))
	n.end(n.order(structs.Allocation{Namespace: "quiet", Task: printing(0)}))
	for _, code := range []int{1, 0, 0, 0} {
		n.end(n.order(structs.Allocation{Namespace: "busy", Task: printing(code)}))
	}
	silent := n.order(structs.Allocation{Namespace: "busy", Task: shell(`true`)})
	n.end(silent)
	n.awaitLogs("1 2 3 6")

	must(t, n.client.Shutdown(t.Context()))
	n.start().awaitEmptyLedger()
	equal(t, "lines of one that is kept", len(n.lines(3)), 100)
	for _, request := range []msg.LogsRequest{{Allocation: 4}, {Allocation: 5, Tail: 1}, {Allocation: 4, Offset: 1026}} {
		reply := n.logs(request)
		contains(t, "an evicted log", reply.Evicted, "the log was evicted at 20")
		contains(t, "an evicted log", reply.Evicted, "-disk-budget of 410.15Ki")
		equal(t, "ended", reply.Ended, true)
		equal(t, "lines", len(reply.Lines), 0)
	}
	equal(t, "an empty log", fmt.Sprint(*n.logs(msg.LogsRequest{Allocation: silent, Wait: timeout})), fmt.Sprint(msg.LogsReply{Ended: true}))

	n.clean(structs.Cleanup{Allocations: []structs.AllocationID{1, 2, 3, 4, 6}})
	n.awaitUsage("nothing counts", func(u *msg.DiskUsage) bool { return u.Used() == 0 })
	equal(t, "the eviction after its clean-up", n.logs(msg.LogsRequest{Allocation: 4}).Evicted, "")
}

func TestATaskThatOnlyTheInventoryKnowsIsNotRunAgain(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	runs := filepath.Join(t.TempDir(), "runs")
	counted := shell(`echo ran >>%s`, runs)
	id := n.place(counted)
	n.end(id)
	n.awaitEmptyLedger()
	must(t, n.client.Shutdown(t.Context()))
	n.change(func() { delete(n.ended, id) })
	contains(t, "the repeated order", outcome(n.start().end(id)), "the node delivered it")
	text, err := os.ReadFile(runs)
	must(t, err)
	equal(t, "runs", string(text), "ran\n")
}

func TestADamagedInventoryIsRebuiltFromTheFolders(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	runs := filepath.Join(t.TempDir(), "runs")
	counted := shell(`echo ran | tee -a %s`, runs)
	first := n.place(counted)
	n.end(first)
	n.awaitEmptyLedger()

	// The agent has the file open, and the first order to meet the damage is one for the task that has run.
	must(t, os.Truncate(n.config.DataDir+"/inventory", int64(2*os.Getpagesize())))
	n.change(func() { delete(n.ended, first) })
	n.order(structs.Allocation{ID: first, Task: counted})
	contains(t, "the repeated order", outcome(n.end(first)), "the node delivered it")
	n.succeed(shell(`true`))
	n.awaitUsage("the first log counts again", func(u *msg.DiskUsage) bool { return u.Logs.Bytes > 0 })
	equal(t, "lines of the first log", len(n.lines(first)), 1)
	text, err := os.ReadFile(runs)
	must(t, err)
	equal(t, "runs", string(text), "ran\n")
}

func TestFoundFoldersCountButRunningAndUnreportedLogsStay(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.DiskBudget.Bytes = 1
	n.start().firstLine(n.place(shell(`echo running; exec sleep 600`)))
	n.change(func() { n.refuse = unavailable })
	unreported := n.place(shell(`echo unreported`))
	n.lines(unreported)
	n.detach()

	// Neither the node nor the servers have a record of this one.
	must(t, os.MkdirAll(n.config.DataDir+"/logs/77", 0o700))
	n.start().awaitLogs("1 2")
	n.change(func() { n.refuse = nil })
	n.end(unreported)
	n.awaitLogs("1")
}

func TestArtifactsAreEvictedOnlyOnceTheServersAllowIt(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.DiskBudget = client.DiskBudget{Bytes: 1}
	refusal, needed, asked := unavailable(nil), []structs.AllocationID{1}, 0
	transport.NodeNeeded.Handle(&n.Mux, func(ctx context.Context, r *msg.NeededRequest) (*msg.NeededReply, error) {
		var reply msg.NeededReply
		var err error
		ended := n.await(ctx, func() bool { return n.index > r.Index })
		n.change(func() {
			reply.Needed, reply.Index, err = needed, n.index, refusal
			if slices.Contains(r.Allocations, 2) {
				asked++
			}
		})
		return &reply, cmp.Or(ended, err)
	})
	// A task asks the servers for an artifact that is not on its node's disk, and they ask its holder.
	transport.NodeArtifact.Handle(&n.Mux, func(ctx context.Context, r *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
		return transport.ClientArtifact.Call(ctx, n.client.Methods(), r)
	})
	n.start()
	var saved []structs.Artifact
	for id := range structs.AllocationID(3) {
		task := shell(`echo data >out`)
		task.Artifacts = []structs.ArtifactOutput{held(id+1, "a", "out")}
		task.Artifacts[0].Held.Kept = id+1 == 3
		saved = append(saved, n.succeed(task).Artifacts[0].Artifact)
	}
	n.until("the servers have failed to answer twice", func() bool { return asked >= 2 })
	folder := n.config.DataDir + "/artifacts/held"
	contains(t, "artifacts while cut off", entries(t, folder), "1 2")

	read := func(a structs.Artifact) string {
		_, err := transport.ClientArtifact.Call(t.Context(), n.client.Methods(), &msg.ArtifactRequest{ArtifactOrder: structs.ArtifactOrder{Artifact: a}})
		return fmt.Sprint(err)
	}
	n.change(func() { refusal = nil })
	eventually(t, "all go but the needed one", func() bool { return entries(t, folder) == "1" })
	contains(t, "a download", read(saved[1]), `the artifact "a" was evicted at 20`)
	contains(t, "a load", outcome(n.run(loading(shell(`true`), filepath.Join(t.TempDir(), "in"), saved[1]))), "-disk-budget of 1;")
	equal(t, "the needed one", read(saved[0]), "<nil>")

	n.awaitEmptyLedger()
	n.change(func() { needed, n.index = nil, n.index+1 })
	eventually(t, "it goes once it is not needed", func() bool { return entries(t, folder) == "" })
	equal(t, "the kept one", read(saved[2]), "<nil>")
}

func TestANodeThatKeepsToItsBudgetRestsAfterASlowAnswer(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const answerTime = 50 * time.Millisecond
	n := newNode(t, "raw_exec")
	n.config.DiskBudget.Bytes = 1
	var asked []time.Time
	transport.NodeNeeded.Handle(&n.Mux, func(context.Context, *msg.NeededRequest) (*msg.NeededReply, error) {
		n.change(func() { asked = append(asked, time.Now()) })
		time.Sleep(answerTime)
		return &msg.NeededReply{}, nil
	})
	n.start()
	for id := range structs.AllocationID(2) {
		task := shell(`echo data >out`)
		task.Artifacts = []structs.ArtifactOutput{held(id+1, "a", "out")}
		n.succeed(task)
		n.awaitUsage("its artifact is evicted", func(u *msg.DiskUsage) bool { return u.Artifacts.Evictions == int64(id+1) })
	}
	n.change(func() {
		if len(asked) != 2 || asked[1].Sub(asked[0]) < 50*answerTime {
			t.Errorf("the servers were asked at %v", asked)
		}
	})
}

func TestADeletedArtifactNoLongerCounts(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	task := shell(`echo data >out`)
	task.Artifacts = []structs.ArtifactOutput{held(1, "a", "out")}
	saved := n.succeed(task).Artifacts[0].Artifact
	n.awaitUsage("it counts", func(u *msg.DiskUsage) bool { return u.Artifacts.Bytes > 0 })
	n.clean(structs.Cleanup{Artifacts: []structs.ArtifactOrder{{Artifact: saved}}})
	n.awaitUsage("it no longer counts", func(u *msg.DiskUsage) bool { return u.Artifacts == msg.DiskUse{} })
}
