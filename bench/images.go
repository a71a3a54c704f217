package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/weirflow/weir/bench/lab"
)

const (
	// busyBoxName names no registry but this machine, and is only ever loaded.
	busyBoxName = "localhost/weir-bench:1"
	// imageTarget is the most that a durable step under oci may cost, as a multiple of bubblewrap's time.
	imageTarget = 2.5
)

// busyBox is one root file system in two forms: a folder, and an archive as of `docker save`.
type busyBox struct{ root, archive string }

func newBusyBox(l *lab.Lab) busyBox {
	dir := l.Dir()
	b := busyBox{root: filepath.Join(dir, "rootfs"), archive: filepath.Join(dir, "image.tar")}
	for _, folder := range []string{"bin", "dev", "proc", "sys", "tmp"} {
		lab.Check(os.MkdirAll(filepath.Join(b.root, folder), 0o755))
	}
	lab.Check(os.WriteFile(b.root+"/bin/busybox", lab.Must(os.ReadFile(lab.Must(exec.LookPath("busybox")))), 0o755))
	lab.Check(os.Symlink("busybox", b.root+"/bin/true"))
	runProgram(l, "tar", "-cf", dir+"/layer.tar", "--owner=0", "--group=0", "-C", b.root, ".")
	image := lab.Must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}}))
	image = lab.Must(mutate.AppendLayers(image, lab.Must(tarball.LayerFromFile(dir+"/layer.tar"))))
	lab.Check(tarball.WriteToFile(b.archive, lab.Must(name.NewTag(busyBoxName)), image))
	return b
}

// canSandbox reports whether the programs that every comparison with bubblewrap needs are installed.
func canSandbox(skipped string) bool {
	return installed("bwrap", skipped) && installed("busybox", skipped)
}

// againstBubblewrap reports the time that something takes for a chain and for a fan-out, each as a multiple of bubblewrap's.
// The fan-out has twice as many tasks as the chain has steps. most may be nil.
func (b busyBox) againstBubblewrap(l *lab.Lab, what string, most *float64, steps int, run func(tasks int, chained bool) float64) {
	floor := lab.Must(exec.LookPath("bwrap")) + " --ro-bind " + b.root + " / --proc /proc --dev /dev --tmpfs /tmp --unshare-all /bin/true"
	measure := func(shape string, size int, chained bool) {
		tasks := l.Size(size)
		times := l.Alternate(func() float64 { return run(tasks, chained) }, func() float64 { return l.MakeWith(floor, tasks, chained) })
		l.Report(lab.Figure{
			What: fmt.Sprintf("%s of %d in a cached image, with %s", shape, size, what), Value: times.Ratio, Unit: "× bubblewrap", AtMost: most,
			Detail: fmt.Sprintf("%s a task; bubblewrap %s", lab.Millis(times.A/float64(tasks)), lab.Millis(times.B/float64(tasks))),
		})
	}
	measure(chainName, steps, true)
	measure(fanOutName, 2*steps, false)
}

// imageAgent starts a durable agent with a driver for images, and an empty cache of them.
func imageAgent(l *lab.Lab, driver string) *lab.Agent {
	l.Wrapper = []string{"env", "DOCKER_HOST=" + l.Engine}
	return l.Dev("exec", "-driver", driver)
}

// runInBusyBox returns the seconds that an agent takes for a chain or a fan-out, once one task has run in the image.
func runInBusyBox(a *lab.Agent, tasks int, chained bool) float64 {
	a.Run(lab.OneTask().In(busyBoxName))
	if chained {
		return a.Run(lab.Chain(tasks).In(busyBoxName))
	}
	return a.Run(lab.FanOut(tasks).In(busyBoxName))
}

func ociTasks(l *lab.Lab) {
	if !canSandbox("the oci driver") {
		return
	}
	b := newBusyBox(l)
	b.againstBubblewrap(l, "`oci`", new(imageTarget), chainSteps, func(tasks int, chained bool) float64 {
		a := imageAgent(l, "oci")
		runProgram(l, "env", "WEIR_ADDR="+a.HTTP, l.Binary, "image", "load", b.archive)
		return runInBusyBox(a, tasks, chained)
	})
}

// runcTasks starts each container with runc's default configuration. Nothing is stored, and the root is shared and read-only.
func runcTasks(l *lab.Lab) {
	if !canSandbox("runc") || !installed("runc", "runc") {
		return
	}
	b := newBusyBox(l)
	bundle := filepath.Dir(b.root)
	runProgram(l, "runc", "spec", "--bundle", bundle, fmt.Sprint("--rootless=", os.Geteuid() != 0))
	config := string(lab.Must(os.ReadFile(bundle + "/config.json")))
	config = strings.NewReplacer(`"terminal": true`, `"terminal": false`, `"sh"`, `"/bin/true"`).Replace(config)
	lab.Check(os.WriteFile(bundle+"/config.json", []byte(config), 0o644))
	// make puts the target's name for $@, so each container has its own.
	command := fmt.Sprintf("%s --root %s run --bundle %s weir-bench-%d-$@", lab.Must(exec.LookPath("runc")), l.Dir(), bundle, os.Getpid())
	b.againstBubblewrap(l, "`runc run`", nil, 100, func(tasks int, chained bool) float64 { return l.MakeWith(command, tasks, chained) })
}

// hasEngine reports whether the benchmark was given a container engine. If not, it prints what is skipped.
func hasEngine(l *lab.Lab, skipped string) bool {
	if l.Engine == "" {
		fmt.Fprintf(os.Stderr, "bench: skipping %s: pass -engine, or run under .ci/with-engine\n", skipped)
	}
	return l.Engine != "" && installed("docker", skipped)
}

func docker(l *lab.Lab, args ...string) string {
	return runProgram(l, "docker", append([]string{"-H", l.Engine}, args...)...)
}

// removeLater removes an image from the engine at the end of the scope, even after Ctrl-C.
func removeLater(l *lab.Lab, image string) {
	l.Cleanup(func() { _ = exec.Command("docker", "-H", l.Engine, "rmi", image).Run() }) // It may never have arrived.
}

func dockerTasks(l *lab.Lab) {
	if !canSandbox("the docker driver") || !hasEngine(l, "the docker driver") {
		return
	}
	l.Rounds = min(l.Rounds, slowRounds)
	b := newBusyBox(l)
	removeLater(l, busyBoxName)
	docker(l, "load", "-i", b.archive)
	b.againstBubblewrap(l, "`docker`", nil, 50, func(tasks int, chained bool) float64 { return runInBusyBox(imageAgent(l, "docker"), tasks, chained) })
}
