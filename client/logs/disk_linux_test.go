package logs

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/testenv"
)

func TestAFullDiskLeavesNoHoleInALog(t *testing.T) {
	if !testenv.InOwnMounts(t) {
		return
	}
	root := t.TempDir()
	testenv.MountDisk(t, root, "256k")
	dir, filler := filepath.Join(root, "log"), filepath.Join(root, "filler")
	w := NewWriter(dir, func(error) {})
	source := w.Source("")
	source.Add(false, []byte("before\n"))
	if err := os.WriteFile(filler, make([]byte, 1<<20), 0o600); !disk.IsFull(err) {
		t.Fatalf("filling the disk: %v", err)
	}
	source.Add(false, append(make([]byte, 64<<10), '\n'))
	must(t, os.Remove(filler))
	source.Add(false, []byte("after\n"))
	err := w.Close()
	if lines, _ := readAll(t, dir, 0); !disk.IsFull(err) || !slices.Equal(texts(lines), []string{"before"}) {
		t.Errorf("the log has %.20q, and the error is %v", texts(lines), err)
	}
}
