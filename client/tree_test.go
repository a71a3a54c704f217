package client_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
)

// Ways to leave a process behind. Each prints its pid once it has got where it is going.
const (
	leaveBackground = `sleep 600 & echo $!`
	leaveSession    = `echo $(setsid sh -c 'echo $$; exec sleep 600 >&2' &)`
	leaveNoTrace    = `echo $(env -i "PATH=$PATH" setsid sh -c 'echo $$; exec sleep 600 >&2' &)`
)

func wantDead(t *testing.T, what, printed string) {
	t.Helper()
	for _, pid := range pids(t, printed) {
		if alive(pid) {
			t.Errorf("%s: process %d is still alive", what, pid)
		}
	}
}

func TestBackgroundProcessDiesWithItsTask(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		wantDead(t, "background", n.succeed(shell(leaveBackground)).Result)
	})
}

func TestEscapedProcessesDieWithTheirTask(t *testing.T) {
	needLinux(t)
	eachDriver(t, func(t *testing.T, n *node) {
		wantDead(t, "no trace", n.succeed(shell(leaveNoTrace)).Result)

		bystander := n.place(shell(leaveSession + `; exec sleep 600`))
		daemon := pids(t, n.firstLine(bystander))[0]
		for range 10 {
			wantDead(t, "in mid-escape", n.succeed(shell(`setsid sleep 600 & echo $!`)).Result)
		}
		wantDead(t, "new session", n.succeed(shell(leaveSession)).Result)
		wantDead(t, "untraceable child of an orphan",
			n.succeed(shell(`echo $(setsid sh -c 'env -i "PATH=$PATH" setsid sh -c "echo \$\$; exec sleep 600 >&2" & exec sleep 600 >&2' &)`)).Result)
		equal(t, "another task's daemon is alive", alive(daemon), true)

		// This one could be the bystander's. It holds standard error open, which must not hold up the end.
		stray := n.succeed(shell(leaveNoTrace)).Result
		equal(t, "a stray is spared while its task is in doubt", alive(pids(t, stray)[0]), true)
		n.stop(bystander)
		n.end(bystander)
		wantDead(t, "stray", stray)
		equal(t, "the daemon is alive", alive(daemon), false)
	})
}

func TestStopGivesTheWholeTreeItsGrace(t *testing.T) {
	needLinux(t)
	eachDriver(t, func(t *testing.T, n *node) {
		// The child is in another session, and says goodbye only once the main process has gone.
		id := n.place(shell(`setsid sh -c 'trap "while kill -0 $PPID 2>&-; do :; done; echo bye; exit" TERM; echo ready; while :; do :; done' & wait`))
		n.firstLine(id)
		n.stop(id)
		equal(t, "outcome", outcome(n.end(id)), "exit 143")
		equal(t, "log", strings.Join(n.lines(id), " "), "ready bye")
	})
}

func TestStopKillsAfterTheGrace(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		task := shell(`trap '' TERM; ` + leaveBackground + `; wait`)
		task.Grace = 50 * time.Millisecond
		id := n.place(task)
		child := n.firstLine(id)
		n.stop(id)
		equal(t, "outcome", outcome(n.end(id)), "exit 137")
		wantDead(t, "child", child)
	})
}

func TestShutdownStopsAndReportsTasks(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	id := n.place(shell(`echo $$ $PPID; exec sleep 600`))
	processes := n.firstLine(id)
	must(t, n.client.Shutdown(t.Context()))
	equal(t, "left", n.left, true)
	equal(t, "outcome", outcome(n.ended[id].End), "exit 143; error: the agent shut down")
	wantDead(t, "task and supervisor", processes)
}

func TestACancelledShutdownKillsAndKeepsTheResult(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	id := n.place(shell(`trap '' TERM; echo $$ $PPID; exec sleep 600`))
	processes := n.firstLine(id)
	n.change(func() { n.refuse = unavailable })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, n.client.Shutdown(ctx))
	wantDead(t, "task and supervisor", processes)

	n.change(func() { n.refuse = nil })
	equal(t, "outcome", outcome(n.start().end(id)), "exit 137; error: the agent shut down")
	equal(t, "still running", slices.Contains(n.registered[1].Running, id), false)
}
