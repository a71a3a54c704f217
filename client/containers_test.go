package client_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func with(task *structs.Task, containers ...structs.Container) *structs.Task {
	task.Containers = containers
	return task
}

func set(members ...structs.Container) *structs.Task {
	return with(&structs.Task{Set: true, WantsResult: true, Grace: time.Hour}, members...)
}

func initial(name string, task *structs.Task) structs.Container {
	return structs.Container{Name: name, Role: structs.ContainerInit, Task: task}
}

func sidecar(name string, task *structs.Task) structs.Container {
	return structs.Container{Name: name, Role: structs.ContainerSidecar, Task: task}
}

func member(name string, task *structs.Task, after ...string) structs.Container {
	return structs.Container{Name: name, Role: structs.ContainerMember, Task: task, After: after}
}

// states sums up a report's containers, by name.
func states(report structs.AllocationReport) string {
	var all []string
	for _, c := range report.Containers {
		switch {
		case c.ExitCode != nil:
			all = append(all, fmt.Sprintf("%s=%d", c.Name, *c.ExitCode))
		case c.FinishedAt != 0:
			all = append(all, fmt.Sprintf("%s=(%s)", c.Name, c.Detail))
		default:
			all = append(all, c.Name+"=running")
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (n *node) awaitStates(id structs.AllocationID, want string) {
	n.Helper()
	n.liveReport(id, "the containers are "+want, func(report structs.AllocationReport) bool { return states(report) == want })
}

func TestInitContainersRunFirstAndShareTheLog(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		id := n.place(with(shell("echo last"), initial("a", shell("printf one")), initial("b", shell("echo two"))))
		report := n.reportOf(id)
		equal(t, "outcome", outcome(report.End), "exit 0")
		equal(t, "result", report.End.Result, "last")
		equal(t, "containers", states(report), "a=0 b=0")
		equal(t, "log", strings.Join(n.lines(id), "|"), "[a] one|[b] two|last")

		id = n.place(with(shell("echo last"), initial("a", shell("exit 3")), initial("b", shell("echo two"))))
		report = n.reportOf(id)
		equal(t, "outcome", outcome(report.End)+" of "+report.End.Container, "exit 3 of a")
		equal(t, "containers", states(report), "a=3 b=(the init container a did not succeed)")
		equal(t, "lines", len(n.lines(id)), 0)
	})
}

func TestSidecarsEndWithMain(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	path, open := gate(t)
	id := n.place(with(shell("cat %s >/dev/null", path), sidecar("side", shell("echo $$; exec sleep 1000"))))
	pid := pids(t, strings.TrimPrefix(n.firstLine(id), "[side] "))[0]
	n.awaitStates(id, "side=running")
	open()
	report := n.reportOf(id)
	equal(t, "outcome", outcome(report.End), "exit 0")
	equal(t, "containers", states(report), "side=143")
	equal(t, "the sidecar lives", alive(pid), false)

	id = n.place(with(shell("cat %s", path), sidecar("side", shell("exit 7"))))
	n.awaitStates(id, "side=7")
	open()
	equal(t, "after a sidecar's own failure", outcome(n.end(id))+" of "+n.end(id).Container, "exit 7 of side")
}

func TestMembersFollowTheirDependencies(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		task := withOutputs(set(member("main", shell("echo out >out; echo result"), "b"), member("b", shell("echo b"), "a"), member("a", shell("echo a"))), "out")
		id := n.place(task)
		end := n.end(id)
		equal(t, "outcome", outcome(end), "exit 0")
		equal(t, "result and output", end.Result+" "+end.Outputs[0].Value, "result out")
		equal(t, "log", strings.Join(n.lines(id), "|"), "[a] a|[b] b|result")

		report := n.reportOf(n.place(set(member("a", shell("exit 2")), member("b", shell("true"), "a"), member("c", shell("true")))))
		equal(t, "outcome", outcome(report.End)+" of "+report.End.Container, "exit 2 of a")
		equal(t, "containers", states(report), "a=2 b=(its dependency a did not succeed) c=0")

		contains(t, "a cycle", n.run(set(member("a", shell("true"), "b"), member("b", shell("true"), "a"))).Error, "cycle")
		contains(t, "no command", n.run(set(member("a", shell("sleep 1000")), member("b", &structs.Task{}))).Error, "container b: ")
	})
}

func TestMembersAreTriedAgain(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	for tries, want := range map[int]string{2: "exit 1", 5: "exit 0"} {
		count := filepath.Join(t.TempDir(), "count")
		flaky := member("main", shell("echo >>%[1]s; test $(wc -l <%[1]s) = 3", count))
		flaky.Tries, flaky.TryPause = tries, time.Millisecond
		equal(t, "outcome", outcome(n.run(set(flaky))), want)
		runs, err := os.ReadFile(count)
		must(t, err)
		equal(t, "runs", len(runs), min(tries, 3))
	}
}

func TestStopCoversEveryContainer(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		task := set(member("a", shell("exec sleep 1000")), member("b", shell("true"), "a"), sidecar("deaf", shell("trap '' TERM; echo set; sleep 1000")))
		task.Grace = 50 * time.Millisecond
		id := n.place(task)
		n.firstLine(id)
		n.awaitStates(id, "a=running deaf=running")
		n.stop(id)
		equal(t, "containers", states(n.reportOf(id)), "a=143 b=(its dependency a did not succeed) deaf=137")
	})
}

func TestKilledAgentLeavesContainersRunning(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	path, open := gate(t)
	id := n.place(set(member("a", shell("cat %s", path)), member("main", shell("echo done"), "a")))
	n.awaitStates(id, "a=running")
	n.detach()
	open()
	report := n.start().reportOf(id)
	equal(t, "containers and result", states(report)+" "+report.End.Result, "a=0 main=0 done")
}

func TestKilledSupervisorLeavesNoContainer(t *testing.T) {
	t.Parallel()
	needLinux(t)
	n := startNode(t, "raw_exec")
	id := n.place(with(shell("exec sleep 1000"), sidecar("side", shell("echo $$ $PPID; exec sleep 1000"))))
	both := pids(t, strings.TrimPrefix(n.firstLine(id), "[side] "))
	n.awaitStates(id, "side=running")
	must(t, syscall.Kill(both[1], syscall.SIGKILL))
	contains(t, "error", n.end(id).Error, "supervisor died")
	contains(t, "containers", states(n.reportOf(id)), "side=(the node's supervisor died")
	equal(t, "the sidecar lives", alive(both[0]), false)
}

func TestProgressIsReported(t *testing.T) {
	testenv.Slow(t)
	eachDriver(t, func(t *testing.T, n *node) {
		tracked := func(task *structs.Task) *structs.Task {
			task.ProgressFile, task.Env = "/var/run/argo/progress", []string{"ARGO_PROGRESS_FILE=/var/run/argo/progress"}
			return task
		}
		// The second stands for a program, in which the node cannot see the name.
		for _, file := range []string{"$ARGO_PROGRESS_FILE", `$(printenv ARGO_"PROGRESS"_FILE)`} {
			id := n.place(tracked(shell(`trap 'echo 4/4 >>%[1]s; exit' TERM; printf '1/4\n2/4\n9/4\nx\n' >>%[1]s; sleep 1000 & wait`, file)))
			n.liveReport(id, "progress is 2/4", func(report structs.AllocationReport) bool { return report.Progress == "2/4" })
			n.stop(id)
			equal(t, "the last progress", n.reportOf(id).Progress, "4/4")
		}
		equal(t, "that of a silent task", n.reportOf(n.place(tracked(shell("true")))).Progress, "")
	})
}

func TestEveryTaskHasAProgressFile(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		const program = `echo 1/2 >>$(printenv ARGO_"PROGRESS"_FILE)`
		equal(t, "alone", n.reportOf(n.place(shell(program))).Progress, "1/2")
		equal(t, "in an init container", n.reportOf(n.place(with(shell("true"), initial("first", shell(program))))).Progress, "1/2")
	})
}

func TestProgressFileKeepsOutOfVolumes(t *testing.T) {
	n := startDockerNode(t, "docker")
	task := mounting(boxed(`eval 'echo 1/2 >>$ARGO_'PROGRESS_FILE`), structs.Volume{}, "/var/run", "")
	task.VolumeMounts[0].ReadOnly = true
	report := n.reportOf(n.place(task))
	equal(t, "outcome and progress", outcome(report.End)+" "+report.Progress, "exit 0 1/2")
}
