package artifact

import (
	"syscall"
	"testing"

	"github.com/weirflow/weir/client/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func TestAFullDiskSaysSoAndLeavesNothing(t *testing.T) {
	dir, large := t.TempDir(), noise(2<<20)
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"); err != nil {
		testenv.Lacks(t, "permission to mount", err)
	}
	t.Cleanup(func() { check(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	s := Open(dir)
	_, err := s.Load(t.Context(), 9, input(raw(large, structs.PackingNone)), rootAt(t, dir), "in")
	wantError(t, err, `no space left on device on the node, while loading the artifact "in"`)
	wantTree(t, dir)
	_, err = s.Save(t.Context(), held("out", structs.PackingNone), tarball("a="+large))
	wantError(t, err, `no space left on device on the node, while saving the artifact "out"`)
	wantTree(t, s.shelf(7, false))
}
