package client_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func TestInputsStayInAVolumeThatKeepsChanging(t *testing.T) {
	t.Parallel()
	n := startNode(t, "exec")
	claim, outside := filepath.Join(n.config.DataDir, "claims", "c"), t.TempDir()
	must(t, errors.Join(os.MkdirAll(claim+"/sub", 0o755), os.Symlink(outside, claim+"/link")))
	ctx, stop := context.WithCancel(t.Context())
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer stop()
	swapper.Go(func() {
		for ctx.Err() == nil {
			if err := unix.Renameat2(unix.AT_FDCWD, claim+"/sub", unix.AT_FDCWD, claim+"/link", unix.RENAME_EXCHANGE); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 100 {
		n.run(loading(mounting(shell("true"), structs.Volume{Claim: "c"}, "/work", ""), "/work/sub/made/in", raw("x")))
	}
	written, err := os.ReadDir(outside)
	must(t, err)
	equal(t, "entries outside", len(written), 0)
}

// engineSeesMounts reports whether the node can pin paths. It cannot for an engine in a mount namespace of its own, as that of `ENGINE=podman`.
func (n *dockerNode) engineSeesMounts(t *testing.T) bool {
	probe := n.shared + "/probe"
	must(t, os.Mkdir(probe, 0o755))
	testenv.MountDisk(t, probe, "64k")
	must(t, os.WriteFile(probe+"/seen", nil, 0o644))
	return n.succeed(mounting(boxed("ls /shared/probe"), structs.Volume{HostPath: n.shared}, "/shared", "")).Result == "seen"
}

// The engine looks a mount's source up again when outputs are read, which makes the moment of the swap easy to hit.
func TestDockerKeepsTheSubPathThatWasChecked(t *testing.T) {
	n := startDockerNode(t, "docker", "raw_exec")
	pins, outside := n.engineSeesMounts(t), t.TempDir()
	must(t, os.WriteFile(outside+"/file", []byte("outside"), 0o644))
	swapping := func() *structs.Task {
		task := boxed("echo inside >/sub/file; mv /all/sub /all/old; ln -s " + outside + " /all/sub; echo swapped; until [ -e /gate/open ]; do usleep 10000; done")
		task.Volumes = []structs.Volume{{Name: "v"}, {Name: "gate", HostPath: n.shared}}
		task.VolumeMounts = []structs.VolumeMount{{Volume: "v", Path: "/all"}, {Volume: "v", Path: "/sub", SubPath: "sub"}, {Volume: "gate", Path: "/gate"}}
		return withOutputs(task, "/sub/file")
	}
	resumed, abandoned := n.place(swapping()), n.place(with(swapping(), sidecar("side", boxed("sleep 1000"))))
	n.firstLine(resumed)
	n.firstLine(abandoned)
	n.killSupervisor()
	contains(t, "a task of several containers", n.end(abandoned).Error, "supervisor died")
	must(t, os.WriteFile(n.shared+"/open", nil, 0o644))
	if output := n.end(resumed).Outputs[0]; pins {
		equal(t, "the output", output.Value, "inside")
	} else {
		equal(t, "the output without a pin", output.Value, "")
		contains(t, "its error", output.Problem, driver.ErrSwapped.Error())
	}
	eventually(t, "no mount is left", func() bool {
		mounts, err := os.ReadFile("/proc/self/mountinfo")
		return err == nil && !strings.Contains(string(mounts), n.config.DataDir)
	})
}
