package task

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func TestMemoryIsBorrowedOnlyWhereItWillDo(t *testing.T) {
	if child := testenv.InOwnMounts(t); !child {
		return
	}
	shared := driver.SharedMemory()
	testenv.MountDisk(t, shared, "1m")
	runner := &Runner{dir: datadir.Slot{Root: t.TempDir()}}
	borrow := func(engine string) (path, notes string) {
		task := runner.New(&structs.Allocation{ID: 1, Task: &structs.Task{}}, &Settings{})
		task.mask, task.hooks.Changed = redact.NewMask(nil), func() {}
		if engine != "" {
			task.driver = driver.Instance{Kind: docker.Kind, Engine: engine}
		}
		must(t, os.MkdirAll(task.files.pins(), 0o700))
		path, err := task.borrowMemory("volume-0", structs.Volume{Name: "v", Memory: true, SizeLimit: 1})
		must(t, err)
		return path, fmt.Sprint(task.report.Notes)
	}
	socket, err := net.Listen("unix", shared+"/socket")
	must(t, err)
	defer socket.Close()

	for _, engine := range []string{"", "unix://" + shared + "/socket"} {
		path, notes := borrow(engine)
		wantText(t, notes, "the sizeLimit of the volume v is not applied")
		if info, err := os.Stat(filepath.Dir(path)); err != nil || info.Mode().Perm() != 0o700 || !driver.Within(path, shared) {
			t.Fatalf("%q is not in a private folder of %s: %v", path, shared, err)
		}
		// This is what the next supervisor does after a crash.
		must(t, runner.RemoveFilesExcept(nil))
		if _, err := os.Stat(filepath.Dir(path)); err == nil {
			t.Errorf("%s is left", path)
		}
	}

	_, notes := borrow("tcp://127.0.0.1:1")
	wantText(t, notes, "is on disk, not in memory: the node cannot mount a tmpfs for it, and the container engine does not see")
	must(t, unix.Mount("", shared, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NOEXEC, ""))
	_, notes = borrow("")
	wantText(t, notes, "is mounted noexec")
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to hold %q", got, want)
	}
}
