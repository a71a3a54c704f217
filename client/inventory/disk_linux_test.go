package inventory

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func TestAFullDiskCanStillEvict(t *testing.T) {
	if !testenv.InOwnMounts(t) {
		return
	}
	f, root := &fixture{TB: t}, t.TempDir()
	testenv.MountDisk(t, root, "4m")
	f.openIn(root, Budget{Bytes: unit})
	// These are enough for the record of their eviction to need new pages.
	var entries []Entry
	for id := range structs.AllocationID(400) {
		must(t, errors.Join(os.MkdirAll(f.Folder(id+1, Logs), 0o700), os.WriteFile(f.Folder(id+1, Logs)+"/0", make([]byte, 8192), 0o600)))
		entries = append(entries, Entry{ID: id + 1})
	}
	must(t, f.Add(entries...))
	if err := os.WriteFile(root+"/filler", make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	if exceeded, err := f.trim(); exceeded || err != nil || f.left() != "" {
		t.Errorf("got %t and %v, and of the oldest %q are left", exceeded, err, f.left())
	}
}

func TestAFullDiskEvictsNothingWithinTheBudget(t *testing.T) {
	if !testenv.InOwnMounts(t) {
		return
	}
	f, root := &fixture{TB: t}, t.TempDir()
	testenv.MountDisk(t, root, "4m")
	f.openIn(root, Budget{Bytes: 1001 * unit})
	// The files are sparse, so they count in full and yet fit.
	f.finish("quiet:artifact*500 quiet:log*500")
	if err := os.WriteFile(root+"/scratch", make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	if exceeded, err := f.trim(); exceeded || err != nil || f.left() != "1 2" {
		t.Errorf("got %t and %v, and %q are left", exceeded, err, f.left())
	}
}
