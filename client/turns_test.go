package client_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

func (n *node) placeIn(workflow structs.WorkflowID, task *structs.Task) structs.AllocationID {
	return n.order(structs.Allocation{Workflow: workflow, Task: task})
}

// serveAt starts a daemon that has a volume at path.
func (n *node) serveAt(workflow structs.WorkflowID, name, path string) structs.AllocationID {
	n.Helper()
	task := mounting(shell("exec sleep 1000"), structs.Volume{}, path, "")
	task.Name, task.Daemon = name, true
	id := n.placeIn(workflow, task)
	n.liveReport(id, name+" is ready", isReady)
	return id
}

func (n *node) awaitMessage(id structs.AllocationID, text string) {
	n.Helper()
	n.liveReport(id, "it says "+text, func(report structs.AllocationReport) bool { return strings.Contains(report.Message, text) })
}

func writing(paths ...string) *structs.Task {
	return withOutputs(shell("touch %s", strings.Join(paths, " ")), paths...)
}

func TestStepThatNeedsItsDaemonsPathIsAnError(t *testing.T) {
	t.Parallel()
	n, dir := startNode(t, "raw_exec"), driver.RealPath(t.TempDir())
	daemon := n.serveAt(1, "db", dir+"/data")
	contains(t, "error", n.end(n.placeIn(1, writing(dir+"/data/out"))).Error, "needs "+dir+"/data/out, which the daemon db holds")

	stranger := n.placeIn(2, withOutputs(shell("true"), dir+"/data/out", dir+"/other"))
	n.awaitMessage(stranger, "waiting for its turn at "+dir+"/data/out, which the daemon db holds")
	equal(t, "a step that is queued behind one that waits for its daemon", outcome(n.end(n.placeIn(1, writing(dir+"/other")))), "exit 0")
	n.stop(daemon)
	equal(t, "another workflow's step", outcome(n.end(stranger)), "exit 0")
}

func TestStepWaitsForADaemonThatIsStopping(t *testing.T) {
	t.Parallel()
	n, path := startNode(t, "raw_exec"), t.TempDir()+"/out"
	fifo, open := gate(t)
	task := withOutputs(shell("trap '' TERM; echo up; read x <%s", fifo), path)
	task.Daemon = true
	daemon := n.placeIn(1, task)
	n.firstLine(daemon)
	step := n.order(structs.Allocation{ID: daemon, Stop: true}, structs.Allocation{Workflow: 1, Task: writing(path)})
	n.awaitMessage(step, "waiting for its turn")
	open()
	equal(t, "outcome", outcome(n.end(step)), "exit 0")
}

func TestWorkflowsThatNeedEachOthersDaemonsDoNotBothWait(t *testing.T) {
	t.Parallel()
	n, dir := startNode(t, "raw_exec"), t.TempDir()
	one := n.serveAt(1, "one", dir+"/a")
	two := n.serveAt(2, "two", dir+"/b")
	first := n.placeIn(1, withOutputs(shell("true"), dir+"/b"))
	n.awaitMessage(first, "the daemon two")
	contains(t, "error", n.end(n.placeIn(2, writing(dir+"/a"))).Error, "the daemon one")
	n.stop(two)
	equal(t, "the other", outcome(n.end(first)), "exit 0")
	n.stop(one)
}

func TestWaitShowsWhileOtherContainersStart(t *testing.T) {
	t.Parallel()
	n, path := startNode(t, "raw_exec"), driver.RealPath(t.TempDir())+"/out"
	holder := n.place(withOutputs(shell("echo up; exec sleep 1000"), path))
	n.firstLine(holder)
	fifo, open := gate(t)
	id := n.place(withOutputs(set(member("main", shell("true")), member("a", shell("read x <%s", fifo)), member("b", shell("true"), "a")), path))
	n.awaitMessage(id, "container main: waiting for its turn at "+path)
	open()
	report := n.liveReport(id, "b has ended", func(report structs.AllocationReport) bool { return strings.Contains(states(report), "b=0") })
	contains(t, "message", report.Message, "waiting for its turn")
	n.stop(holder)
	equal(t, "outcome", outcome(n.end(id)), "exit 0")
}
