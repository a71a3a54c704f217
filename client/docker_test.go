package client_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	engine "github.com/moby/moby/client"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/client/driver/docker/dockertest"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// dockerNode is a node that must have left no container when its test ends.
type dockerNode struct {
	*node
	engine *engine.Client
	// shared is a folder of the host that tasks may mount.
	shared string
}

func startDockerNode(t *testing.T, drivers ...string) *dockerNode {
	host := dockertest.Host(t)
	t.Setenv("DOCKER_HOST", host)
	n := &dockerNode{node: newNode(t, drivers...), shared: t.TempDir()}
	n.config.ID, n.config.AllowHostPaths = structs.NodeID(rand.Text()), []string{n.shared}
	var err error
	n.engine, err = engine.New(engine.WithHost(host))
	must(t, err)
	t.Cleanup(func() {
		equal(t, "containers left", n.containers(), 0)
		must(t, n.engine.Close())
	})
	n.start()
	return n
}

func (n *dockerNode) containers() int {
	filters := engine.Filters{}.Add("label", "weir.node="+string(n.config.ID))
	found, err := n.engine.ContainerList(context.Background(), engine.ContainerListOptions{All: true, Filters: filters})
	must(n, err)
	return len(found.Items)
}

func (n *dockerNode) killSupervisor() {
	task := shell("echo $PPID")
	must(n, syscall.Kill(pids(n, n.succeed(task).Result)[0], syscall.SIGKILL))
}

func boxed(commands string) *structs.Task {
	task := shell("%s", commands)
	task.Name, task.Image = "boxed", dockertest.Image
	return task
}

func TestDockerNeedsAnEngine(t *testing.T) {
	_, err := client.Start(newNode(t, "docker").config)
	contains(t, "error", fmt.Sprint(err), "no container engine answers at DOCKER_HOST")
}

func TestDockerIsChosenForImages(t *testing.T) {
	n := startDockerNode(t)
	equal(t, "the first driver", n.client.Drivers()[0], "docker")
	report := n.reportOf(n.place(boxed("true")))
	equal(t, "with an image", fmt.Sprintln(outcome(report.End), report.Driver, report.ImageIgnored), "exit 0 docker false\n")
	equal(t, "with none", n.reportOf(n.place(shell("true"))).Driver, n.client.Drivers()[1])
}

func TestDockerRunsAWholeTask(t *testing.T) {
	n := startDockerNode(t, "docker")
	const id = 1000
	task := mounting(boxed("cat /work/first /in >/work/out; echo 1/2 >>$ARGO_PROGRESS_FILE; cat /work/out"), structs.Volume{}, "/work", "")
	task.ProgressFile, task.Artifacts = "/var/run/argo/progress", []structs.ArtifactOutput{held(id, "out", "/work/out")}
	first := mounting(boxed("printf one >/work/first"), structs.Volume{}, "/work", "")
	side := boxed("trap 'exit 9' TERM; sleep 1000 & wait")
	task.Grace = time.Second
	with(loading(task, "/in", raw("two")), initial("first", first), sidecar("side", side))
	report := n.reportOf(n.order(structs.Allocation{ID: id, Task: task}))
	equal(t, "outcome, result and progress", fmt.Sprintln(outcome(report.End), report.End.Result, report.Progress), "exit 0 onetwo 1/2\n")
	equal(t, "the artifact", n.succeed(loading(boxed("cat /x"), "/x", report.End.Artifacts[0].Artifact)).Result, "onetwo")

	server := boxed("trap exit TERM; touch /up; sleep 1000 & wait")
	server.Daemon, server.Readiness = true, &spec.Probe{TimeoutSeconds: 20, Exec: &spec.ExecProbe{Command: []string{"sh", "-c", "test -e /up"}}}
	if ready := n.liveReport(n.place(server), "it is ready", isReady); ready.Address == "" {
		t.Error("the daemon has no address")
	}
}

func TestDockerKeepsATasksAddressAfterAnInitContainer(t *testing.T) {
	n := startDockerNode(t, "docker")
	task := mounting(boxed("hostname -i | cmp - /work/address"), structs.Volume{}, "/work", "")
	n.succeed(with(task, initial("first", mounting(boxed("hostname -i >/work/address"), structs.Volume{}, "/work", ""))))
}

func TestContainerOutlivesAKilledSupervisor(t *testing.T) {
	n := startDockerNode(t, "docker", "raw_exec")
	const id = 1000
	task := boxed("echo before; until [ -e /gate/open ]; do usleep 10000; done; echo after; cat /in >/out")
	task.Env, task.Artifacts = []string{"TOKEN=hunter2"}, []structs.ArtifactOutput{held(id, "in", "/in")}
	withOutputs(loading(mounting(task, structs.Volume{HostPath: n.shared}, "/gate", ""), "/in", raw("hunter3")), "/out")
	n.order(structs.Allocation{ID: id, Task: task})
	several := n.place(with(boxed("sleep 1000"), sidecar("side", boxed("echo up; sleep 1000"))))
	n.firstLine(id)
	n.firstLine(several)
	n.expectNotInJournal("hunter")

	n.killSupervisor()
	contains(t, "a task of several containers", n.end(several).Error, "supervisor died")
	equal(t, "containers", n.containers(), 1)
	must(t, os.WriteFile(filepath.Join(n.shared, "open"), nil, 0o644))
	end := n.end(id)
	equal(t, "outcome", outcome(end), "exit 0")
	equal(t, "result and output", end.Result+" "+end.Outputs[0].Value, "before\nafter hunter3")
	equal(t, "log", strings.Join(n.lines(id), "|"), "before|after")
	equal(t, "the artifact", n.succeed(loading(boxed("cat /x"), "/x", end.Artifacts[0].Artifact)).Result, "hunter3")
}

func TestDockerTasksThatCannotResumeEndAsErrorAndLeaveNothing(t *testing.T) {
	n := startDockerNode(t, "docker", "raw_exec")
	waits := func() *structs.Task { return boxed("trap '' TERM; echo up; sleep 1000") }
	tasks := map[string]*structs.Task{
		"with a sidecar":         with(waits(), sidecar("side", boxed("sleep 1000"))),
		"in its init container":  with(boxed("true"), initial("first", waits())),
		"past an init container": with(waits(), initial("first", boxed("true"))),
		"a set":                  set(member("a", boxed("true")), member("b", waits(), "a"), member("main", boxed("true"), "b")),
		"leased":                 withLease(waits(), time.Hour, time.Hour),
		"leased, with a sidecar": withLease(with(waits(), sidecar("side", boxed("sleep 1000"))), time.Hour, time.Hour),
	}
	ids := map[string]structs.AllocationID{}
	for name, task := range tasks {
		ids[name] = n.place(task)
	}
	for _, id := range ids {
		n.firstLine(id)
	}

	n.killSupervisor()
	for name, id := range ids {
		report := n.reportOf(id)
		contains(t, name, report.End.Error, "supervisor died")
		equal(t, name+": has a running container", strings.Contains(states(report), "running"), false)
		// The servers may reuse its permits as soon as they hear of the end.
		equal(t, name+": containers", n.containers(), 0)
	}
	folders, err := filepath.Glob(filepath.Join(n.config.DataDir, "docker", "*"))
	must(t, err)
	equal(t, "folders left", len(folders), 0)
}

func TestContainersOutliveAnUpgradeAndEitherSupervisorsSweep(t *testing.T) {
	n := startDockerNode(t, "docker", "raw_exec")
	waiting := func() structs.AllocationID {
		id := n.place(mounting(boxed("echo up; until [ -e /gate/open ]; do usleep 10000; done"), structs.Volume{HostPath: n.shared}, "/gate", ""))
		n.until("it starts", func() bool { return n.started[id] })
		return id
	}
	ids := []structs.AllocationID{waiting()}
	n.upgrade("v2")
	ids = append(ids, waiting())
	// The supervisor that takes a dead one's place sweeps the engine.
	must(t, syscall.Kill(n.awaitSupervisors("v2", "")[1], syscall.SIGKILL))
	must(t, syscall.Kill(n.awaitSupervisors("v2", "v2")[0], syscall.SIGKILL))
	n.succeed(boxed("true"))
	must(t, os.WriteFile(filepath.Join(n.shared, "open"), nil, 0o644))
	for _, id := range ids {
		equal(t, "outcome", outcome(n.end(id)), "exit 0")
		equal(t, "log", strings.Join(n.lines(id), " "), "up")
	}
	n.awaitSupervisors("v2")
}

func TestDockerRefusesAnArgumentThatItWouldChange(t *testing.T) {
	n := startDockerNode(t, "docker")
	equal(t, "text", n.succeed(boxed("echo é")).Result, "é")
	contains(t, "other bytes", outcome(n.run(boxed("echo \xe9"))), "exit 64: an argument or an environment variable is not valid UTF-8")
}

func TestDockerContainersShareIPCAndSharedMemory(t *testing.T) {
	n := startDockerNode(t, "docker")
	const show = "readlink /proc/self/ns/ipc"
	n.succeed(with(boxed(show+" | cmp - /dev/shm/first"), initial("first", boxed(show+" >/dev/shm/first"))))
	equal(t, "what the next task finds", n.succeed(with(boxed("ls /dev/shm"), initial("first", boxed("true")))).Result, "")
}

func TestDockerHandsInputsFromOneUserToTheNext(t *testing.T) {
	n := startDockerNode(t, "docker")
	as := func(uid int64, dir, subPath string) *structs.Task {
		task := boxed(fmt.Sprintf("set -e; cd %s; echo %d >>file; touch new-%[2]d; stat -c %%u . .git | uniq; cat file", dir+"/repo", uid))
		task.Security = &structs.Security{SecurityContext: spec.SecurityContext{Identity: spec.Identity{RunAsUser: &uid}}}
		if subPath == "" {
			return mounting(task, structs.Volume{}, path.Dir(dir), "")
		}
		return mounting(task, structs.Volume{}, dir, subPath)
	}
	const id = 1000
	maker := boxed("mkdir -p /repo/.git/objects; touch /repo/.git/HEAD /repo/file; chmod 600 /repo/file")
	maker.Artifacts = []structs.ArtifactOutput{held(id, "repo", "/repo")}
	repo := n.end(n.order(structs.Allocation{ID: id, Task: maker})).Artifacts[0].Artifact
	task := with(loading(as(22, "/work", "part"), "/work/repo", repo), initial("first", as(11, "/whole/part", "")))
	run := n.place(task)
	equal(t, "outcome", outcome(n.end(run)), "exit 0")
	equal(t, "log", strings.Join(n.lines(run), "|"), "[first] 11|[first] 11|22|11|22")
}

func TestDockerGivesOutputsFromSharedMemory(t *testing.T) {
	n := startDockerNode(t, "docker")
	task := with(withOutputs(boxed("echo two >>/dev/shm/out"), "/dev/shm/out"), initial("first", boxed("echo one >/dev/shm/out")))
	equal(t, "the output", n.succeed(task).Outputs[0].Value, "one\ntwo")
}
