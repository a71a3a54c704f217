package docker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func TestATaskGetsItsSurroundings(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell(`echo $A; pwd; hostname; echo $PATH | grep -c agent; cat; exit 3`)
	job.Task.Env, job.Task.WorkingDir, job.Task.Name = []string{"A=b=c"}, "/new/dir", strings.Repeat("n", 62)+"-cut"
	n.start(job).ends(3, "b=c\n/new/dir\n"+strings.Repeat("n", 62)+"\n0\n")
}

func TestAScriptIsTheLastArgument(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell("")
	job.Task.Command, job.Task.Args, job.Task.Script = []string{"sh"}, []string{"-e"}, "#!/bin/sh\necho $0; false; echo on"
	n.start(job).ends(1, driver.ScriptPath+"\n")
	job.Task.Command, job.Task.Args = nil, nil
	n.start(job).ends(0, driver.ScriptPath+"\non\n")
}

func TestStreamsAreKeptApartAndWhole(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	var want strings.Builder
	for i := range 300_000 {
		fmt.Fprintln(&want, i+1)
	}
	r := n.start(n.shell(`seq 300000 >&2 & seq 300000; wait; printf '\377'`)).ends(0, want.String()+"\xff")
	if r.stderr() != want.String() {
		t.Errorf("standard error has %d bytes, want %d", len(r.stderr()), want.Len())
	}
}

func TestACommandThatCannotRunIsTheTasksFault(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for command, want := range map[string]string{"nonesuch": "not found in the image", "/etc/hosts": "permission denied"} {
		job := n.shell("")
		job.Task.Command = []string{command}
		if got := n.start(job).ends(driver.ExitCannotRun, "").Explain().Detail; got != want {
			t.Errorf("%s: %q, want %q", command, got, want)
		}
	}
	n.start(n.shell("nonesuch")).ends(127, "")
	for _, command := range [][]string{nil, {"echo", "\x00"}} {
		job := n.shell("")
		job.Task.Command, job.Task.Args = command, nil
		_, err := n.Prepare(t.Context(), job)
		if _, ok := errors.AsType[*driver.CommandError](err); !ok {
			t.Errorf("%q: %v", command, err)
		}
	}
}

func TestTerminateReachesChildrenAndKillEndsAll(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	plain := n.start(n.shell("echo up; exec sleep 600")).await("up")
	plain.Terminate()
	plain.ends(143, "up\n")

	commands, want := `trap : TERM; sh -c 'echo up; exec sleep 600'; echo child $?; sleep 600`, "up\nchild 143\n"
	if n.isPodman() {
		// Its init signals the command alone.
		commands, want = `trap 'echo child spared' TERM; sleep 600 & echo up; wait; wait`, "up\nchild spared\n"
	}
	stubborn := n.start(n.shell(commands)).await("up")
	stubborn.Terminate()
	stubborn.await("child").Kill()
	if detail := stubborn.ends(137, want).Explain().Detail; detail != "" {
		t.Errorf("the detail is %q", detail)
	}
}

func TestLimitsApply(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell("cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_quota_us | cut -d' ' -f1; exec dd if=/dev/zero of=/dev/null bs=200M count=1")
	job.Task.Limits = structs.Resources{structs.ResourceCPU: 500, structs.ResourceMemory: 32 << 20}
	detail := n.start(job).ends(137, "50000\n").Explain().Detail
	if guessed := n.isPodman() && strings.Contains(detail, "memory limit"); detail != "OOMKilled" && !guessed {
		t.Errorf("the detail is %q", detail)
	}
}

func TestTasksDieFirst(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.start(n.shell("cat /proc/self/oom_score_adj")).ends(0, "1000\n")
}

func TestProbesRunInTheContainer(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	r := n.start(n.shell("touch /ready; echo up; sleep 600")).await("up")
	check(t, r.Probe(t.Context(), []string{"test", "-e", "/ready"}))
	wantError(t, r.Probe(t.Context(), []string{"sh", "-c", "exit 7"}), "exited with 7")
	wantError(t, r.Probe(t.Context(), []string{"nonesuch"}), "exited with")

	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- r.Probe(ctx, []string{"sh", "-c", "touch /probing; sleep 600"}) }()
	until(t, "the probe runs", func() bool { return r.Probe(t.Context(), []string{"test", "-e", "/probing"}) == nil })
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled probe gave %v", err)
	}
	r.Kill()
	r.ends(137, "up\n")
}

func TestContainersOfATaskShareANetworkThatOutlastsEach(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	// Like a bridge, this gives each container a namespace, and the test's engine has no bridge.
	must(n.engineInfo(t.Context())).network = "none"
	member := func(id structs.AllocationID, name, commands string) *run {
		job := n.shell(commands)
		job.ID, job.Container, job.Shared = id, name, true
		return n.start(job)
	}
	first := member(1, "first", "hostname").ends(0, "the-task\n")
	server := member(1, "server", "echo hello > /tmp/index.html; httpd -p 127.0.0.1:8080 -h /tmp; echo up; sleep 600").await("up")
	check(t, first.Close())
	const fetch = "wget -qO- http://127.0.0.1:8080/"
	member(1, "", fetch).ends(0, "hello\n")
	member(2, "", fetch).ends(1, "")
	server.Kill()
	server.ends(137, "up\n")
}

func TestAHeldNetworkKeepsWhatAnEndedContainerSetUp(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	must(n.engineInfo(t.Context())).network = "none"
	release := n.HoldNetwork(1)
	first := n.shell("ip address add 127.1.2.3/32 dev lo")
	first.Container, first.Shared = "first", true
	first.Task.Security = &structs.Security{SecurityContext: spec.SecurityContext{Capabilities: &spec.Capabilities{Add: []string{"NET_ADMIN"}}}}
	check(t, n.start(first).ends(0, "").Close())
	own := n.shell("ip address | grep -c 127.1.2.3")
	own.Shared = true
	check(t, n.start(own).ends(0, "1\n").Close())
	check(t, release())
	n.start(own).ends(1, "0\n")
}
