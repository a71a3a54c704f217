package artifact

import (
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func TestAFullDiskSaysSoAndLeavesNothing(t *testing.T) {
	if !testenv.InOwnMounts(t) {
		return
	}
	dir, large := t.TempDir(), noise(2<<20)
	testenv.MountDisk(t, dir, "1m")
	s := Open(dir)
	_, err := s.Load(t.Context(), 9, input(raw(large, structs.PackingNone)), rootAt(t, dir), "in")
	wantError(t, err, `no space left on device on the node, while loading the artifact "in"`)
	wantTree(t, dir)
	_, err = s.Save(t.Context(), heldOutput("out", structs.PackingNone), tarball("a="+large))
	wantError(t, err, `no space left on device on the node, while saving the artifact "out"`)
	wantTree(t, s.dir+"/held/7")
}
