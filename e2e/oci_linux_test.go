package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirflow/weir/client/driver/docker/dockertest"
	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

// ociDev starts `agent -dev` with no -driver and no engine, and loads the image that the tests of docker use.
func ociDev(t *testing.T) *harness.Agent {
	t.Helper()
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	a := harness.NewShell(t).Agent("-dev", "-data-dir", "data")
	a.AwaitReady()
	harness.Must(t, os.WriteFile(filepath.Join(a.Dir, "image.tar"), imagetest.Save(t, dockertest.Image, imagetest.BusyBox(t)), 0o644))
	a.Run(0, "image", "load", "image.tar")
	return a
}

func TestOCIPassesParametersAndArtifactsBetweenUsers(t *testing.T) {
	passParametersAndArtifacts(ociDev(t))
}

func TestOCIRunsInitContainersAndSidecarsOnOneVolume(t *testing.T) {
	runInitContainersAndSidecars(ociDev(t))
}

func TestOCIRunsASetWithAClaimAndASecret(t *testing.T) {
	a := ociDev(t)
	const mounts = "volumeMounts: [{name: work, mountPath: /work}, {name: key, mountPath: /etc/key}, {name: shm, mountPath: /dev/shm}]"
	name := a.Submit("{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {word: opensesame}}\n---\n" + workflow(
		`volumeClaimTemplates: [{metadata: {name: work}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
			volumes: [{name: key, secret: {secretName: key}}, {name: shm, emptyDir: {medium: Memory, sizeLimit: 100Mi}}]`,
		`{name: main, steps: [[{name: set, template: set}], [{name: read, template: read}]]}`,
		`{name: set, containerSet: {`+mounts+`, containers: [
			{name: first, `+busybox("wc -c </etc/key/word >/dev/shm/count")+`},
			{name: main, dependencies: [first], `+busybox("cp /dev/shm/count /work")+`}]}}`,
		`{name: read, container: {`+busybox("cat /work/count /etc/key/word", mounts)+`}}`))
	a.Run(0, "wait", name)
	a.Run(0, "logs", name).Prints("read: 10\n", "read: ***")
}

func TestOCISaysWhyAStepFailed(t *testing.T) {
	testenv.NeedsRoot(t) // Only root has cgroups everywhere.
	a := ociDev(t)
	for want, container := range map[string]string{
		"OOMKilled":                    busybox("exec dd if=/dev/zero of=/dev/null bs=200M count=1", "resources: {limits: {memory: 32Mi}}"),
		"is not on the node":           `image: "` + harness.ClosedAddress(t) + `/absent", imagePullPolicy: Never`,
		"the flag `-driver exec`":      `image: "` + imagetest.NewRegistry(t).Host + `/absent:1", command: ["true"]`,
		"not found in the task's PATH": `image: "` + dockertest.Image + `", command: [nonesuch]`,
		"-allow-privileged":            busybox("true", "securityContext: {privileged: true}"),
	} {
		name := a.Submit(workflow("", "{name: main, container: {"+container+"}}"))
		a.Run(1, "wait", name)
		a.Run(0, "get", name).Prints(want)
	}
}

// startSleeper starts a task that ends at SIGUSR1. It returns the workflow, and its processes as this machine numbers them.
func startSleeper(t *testing.T, a *harness.Agent, metadata string) (name string, pids []string) {
	const script = "trap 'echo after >/out; exit 0' USR1; setsid sleep 600 & echo before; wait"
	name = a.Submit(workflow("", fmt.Sprintf(`{name: main, metadata: {%s}, container: {%s}, outputs: {parameters: [{name: out, globalName: out, valueFrom: {path: /out}}]}}`,
		metadata, busybox(script, fmt.Sprintf("env: [{name: MARK, value: %q}]", a.Dir+"/task")))))
	harness.Until(t, "it runs", func() bool { return strings.Contains(a.Run(0, "logs", name).Stdout, "before") })
	harness.Until(t, "it has a child", func() bool { return len(harness.ProcessesUsing(a.Dir+"/task")) == 2 })
	for _, pid := range harness.ProcessesUsing(a.Dir + "/task") {
		pids = append(pids, strconv.Itoa(pid))
	}
	return name, pids
}

func TestOCITasksOutliveTheirAgent(t *testing.T) {
	a := ociDev(t)
	name, pids := startSleeper(t, a, "")
	a.Process.Kill()
	a.Restart()
	a.Run(0, "image", "prune")
	isShell := func(pid string) bool {
		command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		return strings.Contains(string(command), "USR1") && !strings.HasPrefix(string(command), "sleep")
	}
	harness.Until(t, "only the shell is a shell", func() bool { return isShell(pids[0]) != isShell(pids[1]) })
	harness.Must(t, exec.Command("sh", "-c", "kill -USR1 "+pids[slices.IndexFunc(pids, isShell)]).Run())
	a.Run(0, "wait", name)
	a.Run(0, "get", name, "-o", "json").Prints(`"after"`)
	awaitGone(t, pids)
}

func TestOCITasksEndWithTheirSupervisor(t *testing.T) {
	a := ociDev(t)
	name, pids := startSleeper(t, a, "annotations: {weir/lease: 10m}")
	a.Process.Kill()
	killSupervisorOf(t, a)
	awaitGone(t, pids)
	a.Restart()
	a.Run(1, "wait", name)
	if left, _ := filepath.Glob(a.Dir + "/data/client/tasks/*.upper"); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}

func TestOCIStopsAPlainSleepAtOnce(t *testing.T) {
	a := ociDev(t)
	name := a.Submit(workflow("", `{name: main, podSpecPatch: '{"terminationGracePeriodSeconds": 3600}', container: {`+busybox("echo up; exec sleep 3600")+`}}`))
	harness.Until(t, "it runs", func() bool { return strings.Contains(a.Run(0, "logs", name).Stdout, "up") })
	a.Run(0, "stop", name)
	a.Run(1, "wait", name)
}

// newOCIStranger skips the test if only root can use oci, as where user namespaces are forbidden.
func newOCIStranger(t *testing.T) stranger {
	user := newStranger(t)
	harness.NeedsDriver(t, "oci")
	user.start(harness.NewShell(t).With("HOME="+user.dir), "image", "list", "--local").ProbesDriver("oci")
	return user
}

func TestAnOrdinaryUserRunsAnImageWithNoEngine(t *testing.T) {
	user := newOCIStranger(t)
	image := imagetest.NewRegistry(t).Push("box:1", imagetest.BusyBox(t))
	file := filepath.Join(user.dir, "box.yaml")
	harness.Must(t, os.WriteFile(file, []byte(workflow("",
		fmt.Sprintf(`{name: main, container: {image: %q, command: [sh, -ec, "test ! -e /usr; touch /etc/mine; echo user $(id -u)"]}}`, image))), 0o644))
	user.start(harness.NewShell(t).With("HOME="+user.dir), "run", file).Wait(0).Prints("user 0")
}
