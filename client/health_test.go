package client_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// watched is a node whose servers keep its health, as all but those of the first release do. The servers' mu guards its fields.
type watched struct {
	*node
	next     transport.Caller
	problems []structs.NodeProblem
	unsent   []structs.AllocationID
	// atEnd has the problems that the servers knew when they heard of each end.
	atEnd map[structs.AllocationID]string
}

func watch(n *node) *watched {
	w := &watched{node: n, next: n.config.Servers, atEnd: map[structs.AllocationID]string{}}
	n.config.Servers = w
	return w
}

func (w *watched) Call(ctx context.Context, method string, request, reply any) error {
	w.change(func() {
		switch r := request.(type) {
		case *msg.RegisterRequest:
			w.problems = r.Node.Problems
		case *msg.ReportRequest:
			if r.Registered == 0 {
				w.Errorf("the report %+v names no registration, so nothing could void it", r)
			}
			if r.Health != nil {
				w.problems, w.unsent = r.Health.Problems, append(w.unsent, r.Health.Unsent...)
				for _, id := range r.Health.Unsent {
					w.ended[id] = structs.AllocationReport{End: &structs.TaskEnd{NeverStarted: true}}
				}
			}
			for _, report := range r.Reports {
				w.atEnd[report.ID] = fmt.Sprint(w.problems)
			}
		}
	})
	err := w.next.Call(ctx, method, request, reply)
	switch r := reply.(type) {
	case *msg.RegisterReply:
		r.KeepsHealth = true
	case *msg.HeartbeatReply:
		w.change(func() { r.WantsHealth = !structs.SameProblems(w.problems, request.(*msg.HeartbeatRequest).Problems) })
	}
	return err
}

func (w *watched) awaitProblem(cause string) (problem structs.NodeProblem) {
	w.Helper()
	w.until("the servers hear that "+cause, func() bool {
		i := slices.IndexFunc(w.problems, func(p structs.NodeProblem) bool { return strings.Contains(p.Cause, cause) })
		if i >= 0 {
			problem = w.problems[i]
		}
		return i >= 0
	})
	return problem
}

func (w *watched) awaitRecovery() {
	w.Helper()
	w.until("the node has recovered", func() bool { return len(w.problems) == 0 })
}

// freeze stops a supervisor until thaw is called, or the test ends.
func freeze(t *testing.T, supervisor int) (thaw func()) {
	must(t, syscall.Kill(supervisor, syscall.SIGSTOP))
	thaw = func() { _ = syscall.Kill(supervisor, syscall.SIGCONT) }
	t.Cleanup(thaw)
	return thaw
}

func TestAFrozenSupervisorHoldsUpNothingAndStartsNothingTwice(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w, ran := watch(newNode(t, "raw_exec")), t.TempDir()+"/ran"
	kept := w.start().place(withLease(shell(`echo $PPID; exec sleep 600`), time.Minute, 0))
	supervisor := pids(t, w.firstLine(kept))[0]
	w.awaitBeats(2)
	thaw := freeze(t, supervisor)

	// Whether this order is sent depends on how lately the supervisor spoke. If it is, it fills the socket.
	large := shell(`echo large >>%s`, ran)
	large.Env = slices.Repeat([]string{"A=" + strings.Repeat("a", 100_000)}, 8)
	inGap := w.place(large)
	equal(t, "part", w.awaitProblem(fmt.Sprintf("(process %d) does not answer", supervisor)).Part, structs.PartSupervisor)
	late := w.place(shell(`echo late >>%s`, ran))
	w.until("the late task is handed back", func() bool { return slices.Contains(w.unsent, late) })
	w.stop(kept)
	w.awaitBeats(2)
	_, err := transport.ClientLogs.Call(t.Context(), w.client.Methods(), &msg.LogsRequest{Allocation: kept})
	contains(t, "reading a log", fmt.Sprint(err), "does not answer")

	thaw()
	w.awaitRecovery()
	if end := w.end(kept); end.ExitCode == nil || end.Error != "" {
		t.Errorf("the task that was stopped meanwhile ended with %s", outcome(end))
	}
	want := "large\nafter\n"
	if w.end(inGap).NeverStarted {
		want = "after\n"
	}
	w.succeed(shell(`echo after >>%s`, ran))
	text, err := os.ReadFile(ran)
	must(t, err)
	equal(t, "what ran", string(text), want)
}

func TestAFrozenSupervisorIsKilledOnlyOnceALeaseHasLapsed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n, dir := newNode(t, "raw_exec"), t.TempDir()
	network := n.throughNetwork()
	w := watch(n)
	id := w.start().place(leasedTask(dir, 2*shortLease))
	supervisor, task := awaitLeasedTask(t, dir)
	w.liveReport(id, "it has started", func(r structs.AllocationReport) bool { return r.StartedAt != 0 })
	freeze(t, supervisor)
	w.awaitProblem("does not answer")
	w.awaitBeats(2)
	equal(t, "the task lives while the servers hear from its node", alive(task[0]), true)

	network.set(heartbeat, fail)
	awaitDeath(t, "the task", task...)
	contains(t, "outcome", outcome(w.end(id)), "the node's supervisor died")
	w.awaitRecovery()
}

func TestServersOfTheFirstReleaseAreSentNoHealth(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	n.change(func() {
		n.refuse = func(r *msg.ReportRequest) error {
			if r.Health != nil || len(r.Reports) == 0 {
				t.Errorf("the servers were sent %+v", r)
			}
			return nil
		}
	})
	thaw := freeze(t, pids(t, n.succeed(shell(`echo $PPID`)).Result)[0])
	eventually(t, "the agent notices", func() bool { return len(n.client.Problems()) > 0 })
	id := n.place(shell(`true`))
	n.awaitBeats(1)
	thaw()
	equal(t, "a task that was placed meanwhile", outcome(n.end(id)), "exit 0")
}

func TestTheOnlyNodeKeepsItsTasksThroughAStall(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := watch(newNode(t, "raw_exec"))
	w.config.Local = true
	thaw := freeze(t, pids(t, w.start().succeed(shell(`echo $PPID`)).Result)[0])
	w.awaitProblem("does not answer")
	id := w.place(shell(`true`))
	w.awaitBeats(2)
	thaw()
	equal(t, "a task that was placed meanwhile", outcome(w.end(id)), "exit 0")
}

func TestAnEngineThatHasGoneDisablesOnlyImages(t *testing.T) {
	testenv.Slow(t)
	dir, err := os.MkdirTemp("/tmp", "weir-") // A socket's path must be short.
	must(t, err)
	defer os.RemoveAll(dir)
	serve := func() *http.Server {
		listener, err := net.Listen("unix", dir+"/engine")
		must(t, err)
		engine := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.47") })}
		go func() { _ = engine.Serve(listener) }()
		return engine
	}
	engine := serve()
	t.Setenv("DOCKER_HOST", "unix://"+dir+"/engine")
	w := watch(newNode(t, "docker", "raw_exec"))
	w.start()
	equal(t, "problems", len(w.client.Problems()), 0)

	must(t, engine.Close())
	id := w.place(&structs.Task{Image: "busybox", Command: []string{"true"}})
	w.end(id)
	problem := w.awaitProblem("the docker driver's engine")
	w.change(func() { contains(t, "what the servers knew at the task's end", w.atEnd[id], problem.Cause) })
	if !problem.Bars(structs.AnyImage) || !problem.Bars(structs.Images) || problem.Bars(structs.HostPrograms) {
		t.Errorf("the problem is %+v", problem)
	}
	defer serve().Close()
	w.awaitRecovery()
}

func TestServersThatHaveOtherProblemsStoredAreCorrected(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := watch(newNode(t, "raw_exec"))
	w.start().change(func() { w.problems = []structs.NodeProblem{{Part: structs.PartDisk}} })
	w.awaitRecovery()
}
