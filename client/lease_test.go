package client_test

import (
	"context"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	shortLease = 3 * time.Second
	lapsed     = "error: the task's lease lapsed"
)

func withLease(task *structs.Task, lease, grace time.Duration) *structs.Task {
	task.Lease, task.Grace = lease, grace
	return task
}

// leasedTask ignores SIGTERM, and leaves in dir its supervisor's pid, its own and a child's.
func leasedTask(dir string, lease time.Duration) *structs.Task {
	return withLease(shell(`trap '' TERM; sleep 600 & echo $PPID $$ $! >%[1]s/draft; mv %[1]s/draft %[1]s/pids; wait`, dir), lease, 100*time.Millisecond)
}

func awaitLeasedTask(t *testing.T, dir string) (supervisor int, task []int) {
	eventually(t, "the task starts", func() bool { return exists(dir + "/pids") })
	text, err := os.ReadFile(dir + "/pids")
	must(t, err)
	all := pids(t, string(text))
	return all[0], all[1:]
}

func awaitDeath(t *testing.T, what string, pids ...int) {
	t.Helper()
	eventually(t, what+" ends", func() bool { return !slices.ContainsFunc(pids, alive) })
}

func fail(context.Context, func() error) error { return unavailable(nil) }

func TestLeaseLastsWhileHeartbeatsAreConfirmed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	w := n.throughNetwork()
	path, open := gate(t)
	leased := n.start().place(withLease(shell(`trap 'echo term; read _ <%s; exit 0' TERM; echo ready; sleep 600 & wait`, path), shortLease, time.Hour))
	free := n.place(shell(`echo $$; exec sleep 600`))
	n.firstLine(leased)
	n.detach()
	n.start().awaitBeats(int(shortLease/msg.HeartbeatInterval) + 1)
	log := n.logs(msg.LogsRequest{Allocation: leased})
	equal(t, "lines after more than the lease", len(log.Lines), 1)

	w.set(heartbeat, fail)
	equal(t, "the next line", n.logs(msg.LogsRequest{Allocation: leased, Offset: log.Next, Wait: timeout}).Lines[0].Text, "term")
	w.set(heartbeat, nil)
	n.awaitBeats(1)
	open()
	contains(t, "outcome, for all the late renewal", outcome(n.end(leased)), "exit 0; "+lapsed)
	equal(t, "a task with no lease is alive", alive(pids(t, n.firstLine(free))[0]), true)
}

func TestLeasedTaskWaitsForACurrentRenewal(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	w := n.throughNetwork()
	const lease = 2 * time.Second
	// Each heartbeat is confirmed, but by then it was sent more than a lease ago.
	w.set(heartbeat, func(ctx context.Context, call func() error) error {
		select {
		case <-time.After(lease):
		case <-ctx.Done():
		}
		return call()
	})
	waiting, stopped := n.place(withLease(shell(`echo ran`), lease, 0)), n.place(withLease(shell(`echo ran`), lease, 0))
	n.start().awaitBeats(2)
	equal(t, "lines", len(n.logs(msg.LogsRequest{Allocation: waiting}).Lines), 0)
	n.stop(stopped)
	equal(t, "one that is stopped as it waits", outcome(n.end(stopped)), "no exit code")

	w.set(heartbeat, nil)
	equal(t, "outcome", outcome(n.end(waiting)), "exit 0")
}

func TestLeaseLapsesWithoutTheAgent(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"stopped": syscall.SIGSTOP, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, "raw_exec")
			dir := n.config.DataDir
			agent, kill := startAgentProcess(t, "short lease", dir, 2)
			kill = sync.OnceFunc(kill)
			defer kill()
			_, task := awaitLeasedTask(t, dir)
			must(t, agent.Signal(signal))
			silent := time.Now()
			awaitDeath(t, "the task", task...)
			if took, most := time.Since(silent), (&structs.Allocation{Task: leasedTask(dir, shortLease)}).LapsesAfter(); took > most {
				t.Errorf("the task lived for %s, and the servers wait %s", took, most)
			}
			kill()
			contains(t, "outcome", outcome(n.start().end(1)), "exit 137; "+lapsed)
		})
	}
}

func TestLeasedTaskDiesWithItsSupervisor(t *testing.T) {
	needLinux(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	dir := n.config.DataDir
	kill := startAgent(t, "long lease", dir, 3)
	supervisor, task := awaitLeasedTask(t, dir)
	kill()
	must(t, syscall.Kill(supervisor, syscall.SIGKILL))
	defer func() { contains(t, "outcome", outcome(n.start().end(1)), "the node's supervisor died") }()
	awaitDeath(t, "the task", task...)
}

func TestLeasedTasksOtherGroupsDieWithItsSupervisor(t *testing.T) {
	testenv.Slow(t)
	needLinux(t)
	eachDriver(t, func(t *testing.T, n *node) {
		id := n.place(withLease(shell(`echo $PPID $$ $(`+leaveSession+`); exec sleep 600`), time.Hour, time.Hour))
		processes := pids(t, n.firstLine(id))
		n.awaitBeats(3) // more than the time between two searches
		n.detach()
		must(t, syscall.Kill(processes[0], syscall.SIGKILL))
		defer n.start()
		awaitDeath(t, "the task", processes[1:]...)
	})
}
