package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func TestALinkInAnAllowedFolderAllowsNothingMore(t *testing.T) {
	t.Parallel()
	allowed, outside, aliases := t.TempDir(), t.TempDir(), t.TempDir()
	must(t, errors.Join(os.Symlink(outside, allowed+"/inner"), os.Symlink(allowed+"/inner", aliases+"/inner"), os.Symlink(allowed, aliases+"/all")))
	n := newNode(t, "exec")
	n.config.AllowHostPaths = []string{aliases + "/all", allowed + "/inner", aliases + "/inner"}
	n.start()
	n.succeed(mounting(shell("true"), structs.Volume{HostPath: allowed}, "/work", ""))
	for _, path := range []string{outside, allowed + "/inner", aliases + "/inner"} {
		contains(t, path, n.run(mounting(shell("true"), structs.Volume{HostPath: path}, "/work", "")).Error, "-allow-host-path")
	}
}

func TestAMissingHostPathIsMadeOnlyInAnAllowedFolder(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	allowed, outside := t.TempDir(), t.TempDir()
	n := newNode(t, "exec")
	n.config.AllowHostPaths = []string{allowed}
	n.start()
	n.succeed(mounting(shell("true"), structs.Volume{HostPath: allowed + "/sub/a/b"}, "/work", ""))
	must(t, os.Symlink(outside, allowed+"/link"))
	ctx, stop := context.WithCancel(t.Context())
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer stop()
	swapper.Go(func() {
		for ctx.Err() == nil && !t.Failed() {
			if err := unix.Renameat2(unix.AT_FDCWD, allowed+"/sub", unix.AT_FDCWD, allowed+"/link", unix.RENAME_EXCHANGE); err != nil {
				t.Error(err)
			}
		}
	})
	for i := range 200 {
		kind := []string{"DirectoryOrCreate", "FileOrCreate"}[i%2]
		n.run(mounting(shell("true"), structs.Volume{HostPath: fmt.Sprint(allowed, "/sub/", i), HostPathType: kind}, "/work", ""))
	}
	made, err := os.ReadDir(outside)
	must(t, err)
	equal(t, "entries outside", len(made), 0)
}

func TestDockerKeepsTheHostPathThatWasChecked(t *testing.T) {
	n := startDockerNode(t, "docker", "raw_exec")
	if !n.engineSeesMounts(t) {
		testenv.Lacks(t, "an engine that sees the node's mounts", errors.ErrUnsupported)
	}
	outside, inner := t.TempDir(), n.shared+"/sub/inner"
	must(t, errors.Join(os.WriteFile(outside+"/file", []byte("outside"), 0o644), os.MkdirAll(inner, 0o755)))
	// Mounts below a pin must reach the task, and outlast the pin even if they share their events.
	must(t, errors.Join(unix.Mount(n.shared, n.shared, "", unix.MS_BIND, ""), unix.Mount("", n.shared, "", unix.MS_SHARED, "")))
	t.Cleanup(func() { must(t, unix.Unmount(n.shared, unix.MNT_DETACH)) })
	must(t, errors.Join(unix.Mount("tmpfs", inner, "tmpfs", 0, ""), os.WriteFile(inner+"/file", []byte("inside"), 0o644)))

	task := boxed("cp /sub/inner/file /sub/file; mv /all/sub /all/old; ln -s " + outside + " /all/sub; echo swapped; until [ -e /all/open ]; do usleep 10000; done")
	task.Volumes = []structs.Volume{{Name: "all", HostPath: n.shared}, {Name: "sub", HostPath: n.shared + "/sub"}}
	task.VolumeMounts = []structs.VolumeMount{{Volume: "all", Path: "/all"}, {Volume: "sub", Path: "/sub"}}
	id := n.place(withOutputs(task, "/sub/file"))
	equal(t, "its first line", n.firstLine(id), "swapped")
	pins, err := os.Readlink(filepath.Join(n.config.DataDir, "pins", id.String(), "host"))
	must(t, err)
	equal(t, "removing the data folder could empty the hostPath", strings.HasPrefix(pins, n.config.DataDir), false)

	n.killSupervisor()
	must(t, os.WriteFile(n.shared+"/open", nil, 0o644))
	equal(t, "the output", n.end(id).Outputs[0].Value, "inside")
	eventually(t, "the pins are gone", func() bool { return !exists(pins) })
	equal(t, "the host's mount is still there", exists(n.shared+"/old/inner/file"), true)
}
