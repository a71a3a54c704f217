package machine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/testenv"
)

func TestMain(m *testing.M) {
	OwnMounts()
	os.Exit(m.Run())
}

// newDisk returns a disk, and a function that gives the paths of its files.
func newDisk(t *testing.T) (*Disk, func(string) string) {
	dir := filepath.Join(t.TempDir(), "disk")
	d, err := NewDisk(dir, 64<<20)
	if err != nil {
		testenv.Lacks(t, "a disk on a loop device", err)
	}
	t.Cleanup(func() { harness.Must(t, d.Close()) })
	return d, func(name string) string { return filepath.Join(dir, name) }
}

func TestACutLosesWhatWasNotSynced(t *testing.T) {
	for keepNames, want := range map[bool][]string{false: {"old", "old", "missing"}, true: {"old", "", ""}} {
		d, path := newDisk(t)
		harness.Must(t, errors.Join(disk.WriteFile(path("overwritten"), []byte("old")), disk.WriteFile(path("replaced"), []byte("old"))))
		file, err := os.OpenFile(path("overwritten"), os.O_WRONLY, 0)
		harness.Must(t, err)
		_, err = file.WriteString("new")
		harness.Must(t, errors.Join(err, file.Close(), os.WriteFile(path("made"), []byte("new"), 0o600),
			os.WriteFile(path("draft"), []byte("new"), 0o600), os.Rename(path("draft"), path("replaced")), d.Cut(keepNames)))

		var got []string
		for _, name := range []string{"overwritten", "replaced", "made"} {
			text, err := os.ReadFile(path(name))
			if err != nil {
				text = []byte("missing")
			}
			got = append(got, string(text))
		}
		if !slices.Equal(got, want) {
			t.Errorf("with keepNames %t, the files are %q, want %q", keepNames, got, want)
		}
	}
}

func TestAFullDiskTakesNoBlockUntilThereIsRoom(t *testing.T) {
	d, path := newDisk(t)
	harness.Must(t, d.Fill())
	if err := os.WriteFile(path("file"), []byte("x"), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
	harness.Must(t, errors.Join(d.MakeRoom(), os.WriteFile(path("file"), make([]byte, 1<<20), 0o600), d.Erase()))
	if _, err := os.Stat(path("file")); err == nil {
		t.Error("the erased disk has its file")
	}
}

func TestTheKernelKillsWhatExceedsTheCap(t *testing.T) {
	m, err := NewMemory(32 << 20)
	if err != nil {
		testenv.Lacks(t, "a memory cgroup", err)
	}
	defer func() { harness.Must(t, m.Close()) }()
	for kills, size := range []string{"bs=4M", "bs=64M"} {
		dd := exec.Command("dd", "if=/dev/zero", "of=/dev/null", "count=1", size)
		m.Confine(dd)
		if err := dd.Run(); (err != nil) != (kills > 0) || m.Kills() != kills {
			t.Errorf("with %s: %v, and %d kills", size, err, m.Kills())
		}
	}
}

func TestOnlyADeadTestsCgroupIsClearedUp(t *testing.T) {
	own, err := NewMemory(32 << 20)
	if err != nil {
		testenv.Lacks(t, "a memory cgroup", err)
	}
	defer func() { harness.Must(t, own.Close()) }()
	owner, frozen := exec.CommandContext(t.Context(), "sleep", "600"), exec.CommandContext(t.Context(), "sleep", "600")
	harness.Must(t, errors.Join(owner.Start(), frozen.Start()))
	dir, err := os.MkdirTemp(filepath.Dir(own.dir), fmt.Sprintf("%s%d-", namePrefix(), owner.Process.Pid))
	harness.Must(t, err)
	harness.Must(t, errors.Join(os.WriteFile(filepath.Join(dir, "cgroup.procs"), fmt.Append(nil, frozen.Process.Pid), 0o600), frozen.Process.Signal(syscall.SIGSTOP)))
	outlastsANewOne := func() bool {
		m, err := NewMemory(32 << 20)
		harness.Must(t, err)
		harness.Must(t, m.Close())
		_, err = os.Stat(dir)
		return err == nil
	}
	if !outlastsANewOne() {
		t.Error("a live test's cgroup is gone")
	}
	harness.Must(t, owner.Process.Kill())
	_ = owner.Wait() // It reports the signal.
	if outlastsANewOne() {
		t.Fatal("a dead test's cgroup is left")
	}
	if err := frozen.Wait(); fmt.Sprint(err) != "signal: killed" {
		t.Errorf("its frozen process has ended with %v", err)
	}
}

func TestACgroupOfVersion2IsMadeWhereTheControllerIsHandedOn(t *testing.T) {
	root := t.TempDir()
	harness.Must(t, os.CopyFS(root, fstest.MapFS{
		"proc/self/cgroup":                               {Data: []byte("0::/slice/own\n")},
		"sys/fs/cgroup/cgroup.subtree_control":           {Data: []byte("cpu memory\n")},
		"sys/fs/cgroup/slice/cgroup.subtree_control":     {Data: []byte("memory pids\n")},
		"sys/fs/cgroup/slice/own/cgroup.subtree_control": {},
	}))
	m, err := newMemory(root, 1024)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(filepath.Join(m.dir, "memory.events"), []byte("low 0\noom 7\noom_kill 3\noom_group_kill 0\n"), 0o600))
	limit, err := os.ReadFile(filepath.Join(m.dir, "memory.max"))
	if filepath.Dir(m.dir) != filepath.Join(root, "sys/fs/cgroup/slice") || string(limit) != "1024" || m.Kills() != 3 {
		t.Errorf("%s has the limit %q (%v), and %d kills", m.dir, limit, err, m.Kills())
	}
}
