package move

import (
	"os"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
)

func TestAFullDiskFailsTheCopyAndIsGivenBack(t *testing.T) {
	if !testenv.InOwnMounts(t) {
		return
	}
	p := newPair(t)
	want := p.furnish()
	must(t, os.Mkdir(p.to.Dir.Artifacts(), 0o700))
	testenv.MountDisk(t, p.to.Dir.Artifacts(), "1m")
	if report := p.copy(1); report.Failure != "its disk is full" {
		t.Errorf("got %+v", report)
	}
	p.end(1, false)
	assertFiles(t, p.from, want)
	assertFiles(t, p.to, nil)
}
