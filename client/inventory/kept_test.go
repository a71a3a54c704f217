package inventory

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs/limits"
)

func TestTheKeepBudgetLeavesRoomForSmallNamespaces(t *testing.T) {
	for _, c := range []struct {
		own, other int64
		admitted   bool
	}{
		{99, 0, true}, {100, 0, false}, {60, 39, true}, {60, 40, false}, {49, 51, true}, {50, 50, false}, {24, 5000, true}, {25, 5000, false},
	} {
		u := KeptUsage{Budget: 100, ByNamespace: map[string]KeptUse{"own": {Keyed: c.own}}}
		if c.other > 0 {
			u.ByNamespace["other"] = KeptUse{Claims: c.other}
		}
		if err := u.Admit("own"); (err == nil) != c.admitted {
			t.Errorf("with %d beside another's %d: %v", c.own, c.other, err)
		}
	}
}

func TestASurveyGoesThroughAllBatchesAndCountsOnlyRealBlocks(t *testing.T) {
	limittest.Lower(t, &limits.EvictionBatch, 2)
	f := newFixture(t, 1)
	survey := func() int64 {
		must(t, f.SurveyKept(t.Context()))
		usage, err := f.KeptUsage(KeepBudget{})
		must(t, err)
		return usage.Total().Claims / unit
	}
	if survey() != 0 || f.db.Load() != nil {
		t.Fatal("a survey of nothing has made an index")
	}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		dir := filepath.Join(f.dir.Claims(), name)
		must(t, os.MkdirAll(dir, 0o700))
		file, err := os.Create(dir + "/sparse")
		must(t, err)
		_, err = io.CopyN(file, rand.Reader, unit)
		must(t, errors.Join(err, file.Truncate(100*unit), file.Sync(), file.Close(), os.Link(file.Name(), dir+"/link"), os.Symlink(f.dir.Root, dir+"/up")))
	}
	if got := survey(); got != 5 {
		t.Errorf("five claims of a unit count as %d", got)
	}
	must(t, os.RemoveAll(f.dir.Claims()))
	if got := survey(); got != 0 {
		t.Errorf("removed claims count as %d", got)
	}
}
