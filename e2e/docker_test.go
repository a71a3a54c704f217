package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver/docker/dockertest"
	"github.com/weirflow/weir/e2e/harness"
)

// dockerDev starts `agent -dev` on the test engine, with no -driver.
func dockerDev(t *testing.T) *harness.Agent {
	t.Helper()
	a := harness.NewShell(t).With("DOCKER_HOST="+dockertest.Host(t)).Agent("-dev", "-data-dir", "data")
	a.AwaitReady()
	return a
}

// busybox returns the fields of a container that runs shell commands in the test image.
func busybox(commands string, fields ...string) string {
	return strings.Join(append([]string{fmt.Sprintf("image: %q, command: [sh, -c, %q]", dockertest.Image, commands)}, fields...), ", ")
}

// containersOf returns the IDs of a workflow's containers, or of those that run.
func containersOf(t *testing.T, name string, ended bool) (ids []string) {
	t.Helper()
	engine := dockerClient(t)
	defer engine.Close()
	found, err := engine.ContainerList(t.Context(), client.ContainerListOptions{All: ended, Filters: client.Filters{}.Add("name", "weir-"+name)})
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range found.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

func dockerClient(t *testing.T) *client.Client {
	t.Helper()
	engine, err := client.New(client.WithHost(dockertest.Host(t)))
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func isPodman(t *testing.T) bool {
	t.Helper()
	engine := dockerClient(t)
	defer engine.Close()
	version, err := engine.ServerVersion(t.Context(), client.ServerVersionOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return slices.ContainsFunc(version.Components, func(c system.ComponentVersion) bool { return c.Name == "Podman Engine" })
}

func awaitNoContainers(t *testing.T, name string) {
	t.Helper()
	harness.Until(t, "no container is left", func() bool { return len(containersOf(t, name, true)) == 0 })
}

func killSupervisorOf(t *testing.T, a *harness.Agent) {
	t.Helper()
	killSupervisorIn(t, a.Dir)
}

func killSupervisorIn(t *testing.T, dir string) {
	t.Helper()
	for _, pid := range harness.ProcessesUsing(dir) {
		if command, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline"); strings.HasPrefix(string(command), "weir-supervisor") {
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			awaitGone(t, []string{strconv.Itoa(pid)})
			return
		}
	}
	t.Fatal("the agent has no supervisor")
}

func TestDockerPassesParametersAndArtifactsBetweenUsers(t *testing.T) {
	t.Parallel()
	awaitNoContainers(t, passParametersAndArtifacts(dockerDev(t)))
}

func passParametersAndArtifacts(a *harness.Agent) string {
	name := a.Submit(workflow("",
		`{name: main, steps: [[{name: make, template: make}], [{name: use, template: use, arguments: {
			parameters: [{name: i, value: "{{steps.make.outputs.parameters.p}}"}], artifacts: [{name: in, from: "{{steps.make.outputs.artifacts.out}}"}]}}]]}`,
		`{name: make, container: {`+busybox("mkdir -p /out/deep; echo file > /out/deep/f; readlink /bin/sh > /tmp/p")+`},
			outputs: {parameters: [{name: p, valueFrom: {path: /tmp/p}}], artifacts: [{name: out, path: /out}]}}`,
		`{name: use, inputs: {parameters: [{name: i}], artifacts: [{name: in, path: /in}]},
			script: {image: "`+dockertest.Image+`", command: [sh], securityContext: {runAsUser: 1234}, source: "echo {{inputs.parameters.i}} $(id -u) $(cat /in/deep/f)"}}`))
	a.Run(0, "wait", name)
	a.Run(0, "logs", name).Is("use: busybox 1234 file\n")
	return name
}

func TestDockerRunsInitContainersAndSidecarsOnOneVolume(t *testing.T) {
	t.Parallel()
	awaitNoContainers(t, runInitContainersAndSidecars(dockerDev(t)))
}

func runInitContainersAndSidecars(a *harness.Agent) string {
	const mount = "volumeMounts: [{name: work, mountPath: /work}]"
	name := a.Submit(workflow("volumes: [{name: work, emptyDir: {}}]", `{name: main, metadata: {annotations: {weir/lease: 1m}},
		initContainers: [{name: first, `+busybox("echo one > /work/a; mkfifo /work/b", mount)+`}],
		sidecars: [{name: side, `+busybox("echo two > /work/b; sleep 600", mount)+`}],
		container: {`+busybox("echo $(cat /work/a /work/b)", mount)+`}}`))
	a.Run(0, "wait", name)
	a.Run(0, "logs", name).Prints("one two\n")
	return name
}

func TestDockerSaysWhyAStepFailed(t *testing.T) {
	t.Parallel()
	a := dockerDev(t)
	outOfMemory := "OOMKilled"
	if isPodman(t) {
		outOfMemory = "exit code 137" // it may not know why
	}
	for want, container := range map[string]string{
		outOfMemory:              busybox("exec dd if=/dev/zero of=/dev/null bs=200M count=1", "resources: {limits: {memory: 32Mi}}"),
		"is not on the node":     `image: "` + harness.ClosedAddress(t) + `/absent", imagePullPolicy: Never`,
		"not found in the image": `image: "` + dockertest.Image + `", command: [nonesuch]`,
		"privileged":             busybox("true", "securityContext: {privileged: true}"),
	} {
		name := a.Submit(workflow("", "{name: main, container: {"+container+"}}"))
		a.Run(1, "wait", name)
		a.Run(0, "get", name).Prints(want)
		awaitNoContainers(t, name)
	}
}

func TestDockerResumesATaskAfterItsSupervisorIsKilled(t *testing.T) {
	t.Parallel()
	a := dockerDev(t)
	name := a.Submit(workflow("", "{name: main, container: {"+busybox("trap 'echo after; exit 0' USR1; echo before; sleep 600 & wait")+"}}"))
	logs := a.Start("logs", "-f", name)
	logs.Await("before\n")
	killSupervisorOf(t, a)
	engine := dockerClient(t)
	defer engine.Close()
	for _, id := range containersOf(t, name, false) {
		if _, err := engine.ContainerKill(t.Context(), id, client.ContainerKillOptions{Signal: "USR1"}); err != nil {
			t.Fatal(err)
		}
	}
	a.Run(0, "wait", name)
	logs.Wait(0)
	if got := a.Run(0, "logs", name).Prints("before\n", "after\n"); strings.Count(got.Stdout, "before") != 1 {
		t.Errorf("a line is repeated: %s", got)
	}
	awaitNoContainers(t, name)
}

func TestDockerEndsALeasedTaskWithItsSupervisor(t *testing.T) {
	t.Parallel()
	a := dockerDev(t)
	const tied = "until ps | grep -q '[w]eir-keeper'; do usleep 10000; done; echo tied; sleep 600"
	name := a.Submit(workflow("", "{name: main, metadata: {annotations: {weir/lease: 10m}}, container: {"+busybox(tied)+"}}"))
	harness.Until(t, "the task is tied", func() bool { return strings.Contains(a.Run(0, "logs", name).Stdout, "tied") })
	a.Process.Kill()
	killSupervisorOf(t, a)
	harness.Until(t, "the container has stopped", func() bool { return len(containersOf(t, name, false)) == 0 })
	a.Restart()
	a.Run(1, "wait", name)
	awaitNoContainers(t, name)
}
