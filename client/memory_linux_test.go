package client_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

var inMemory = structs.Volume{Memory: true}

// awaitNoMemoryVolumes waits until the node has removed every mount of a volume, and every link to one.
func (n *node) awaitNoMemoryVolumes() {
	n.Helper()
	eventually(n, "the volumes are gone", func() bool {
		left, err := os.ReadDir(filepath.Join(n.config.DataDir, "pins"))
		return err == nil && len(left) == 0
	})
}

// useMemory has two containers share an input and a program in a volume, and returns the type of its file system and the notes.
func (n *node) useMemory(program func(string) *structs.Task, dir string) (kind, notes string) {
	n.Helper()
	first := mounting(program(fmt.Sprintf(`cd %s; echo '#!/bin/sh' | cat - in >run; chmod +x run`, dir)), inMemory, dir, "")
	task := mounting(program(fmt.Sprintf("cd %s; ./run >out; stat -f -c %%T .", dir)), inMemory, dir, "")
	report := n.reportOf(n.place(with(withOutputs(loading(task, dir+"/in", raw("echo given")), dir+"/out"), initial("first", first))))
	equal(n, "outcome", outcome(report.End), "exit 0")
	equal(n, "output", fmt.Sprint(report.End.Outputs), fmt.Sprint([]structs.OutputValue{{Name: "out", Value: "given"}}))
	n.awaitNoMemoryVolumes()
	return report.End.Result, strings.Join(report.Notes, "; ")
}

func onHost(commands string) *structs.Task { return shell("%s", commands) }

func TestAVolumeInMemoryWorksAsAnyOther(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		kind, notes := n.useMemory(onHost, filepath.Join(t.TempDir(), "work"))
		// The machine may have no memory to offer, and must then say so.
		if onDisk := strings.Contains(notes, "is on disk"); !onDisk {
			equal(t, "file system and notes", kind+notes, "tmpfs")
		}
	})
}

func TestAVolumeInMemoryHasItsSizeAndIsPrivate(t *testing.T) {
	if child := testenv.InOwnMounts(t); !child {
		return
	}
	n := startNode(t, "exec")
	small := structs.Volume{Memory: true, SizeLimit: 64 << 10}
	fill := func(bytes int) string {
		return outcome(n.run(mounting(shell("head -c %d /dev/zero >/dev/shm/f", bytes), small, "/dev/shm", "")))
	}
	equal(t, "at the limit", fill(64<<10), "exit 0")
	equal(t, "beyond it", fill(64<<10+1), "exit 1")
	end := n.run(loading(mounting(shell("true"), small, "/work", ""), "/work/in", raw(strings.Repeat("x", 65<<10))))
	contains(t, "a large input", end.Error, `the artifact "in" does not fit in the volume v`)
	equal(t, "the node is blamed", end.NeverStarted, false)

	id := n.place(mounting(shell("touch /dev/shm/mine; echo $PPID; exec sleep 1000"), small, "/dev/shm", ""))
	supervisor := pids(t, n.firstLine(id))[0]
	equal(t, "what another task finds", n.succeed(shell("find /dev/shm %s -name mine 2>/dev/null; true", n.config.DataDir)).Result, "")
	must(t, syscall.Kill(supervisor, syscall.SIGKILL))
	contains(t, "error", n.end(id).Error, "supervisor died")
	n.awaitNoMemoryVolumes()
}

func TestDockerGetsAVolumeInMemory(t *testing.T) {
	n := startDockerNode(t, "docker")
	kind, notes := n.useMemory(boxed, "/dev/shm")
	if engineSeesMounts := !strings.Contains(notes, "does not see"); engineSeesMounts {
		equal(t, "file system and notes", kind+notes, "tmpfs")
	}
}
