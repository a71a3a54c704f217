package checks

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
)

func TestThresholdsSuitDisksOfAnySize(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	for name, c := range map[string]struct {
		space disk.Space
		lack  string
	}{
		"a laptop's, 97% full":   {disk.Space{Size: 1000 * gib, Free: 30 * gib, Inodes: 60e6, FreeInodes: 1e6}, ""},
		"a large one, just well": {disk.Space{Size: 1000 * gib, Free: 256 * mib}, ""},
		"a large one, just sick": {disk.Space{Size: 1000 * gib, Free: 256*mib - 1}, "255Mi free, and needs 256Mi"},
		"a small tmpfs":          {disk.Space{Size: 20 * mib, Free: mib, Inodes: 200, FreeInodes: 10}, ""},
		"a full tmpfs":           {disk.Space{Size: 20 * mib, Free: 4096}, "4Ki free, and needs 1Mi"},
		"out of inodes":          {disk.Space{Size: gib, Free: gib, Inodes: 1e6, FreeInodes: 4095}, "4095 inodes free, and needs 4096"},
		"one that tells nothing": {},
	} {
		if got := lackOf(c.space); got != c.lack {
			t.Errorf("%s: got %q, want %q", name, got, c.lack)
		}
	}
}

func TestADataFolderThatCannotBeWrittenIsAProblem(t *testing.T) {
	dir := datadir.Slot{Root: t.TempDir()}
	check := Disk(dir, true)
	if problem := check.Run(t.Context(), true); problem != nil {
		t.Fatalf("a sound folder has the problem %+v", problem)
	}
	// This fails if the probe has left its file.
	if err := os.Remove(dir.Root); err != nil {
		t.Fatal(err)
	}
	if problem := check.Run(t.Context(), false); problem == nil || problem.Remedy != repairDisk || strings.Contains(problem.Cause, dir.Root) {
		t.Errorf("a folder that has gone has the problem %+v", problem)
	}
	if problem := writeProblem(syscall.EDQUOT); problem.Remedy != makeRoom {
		t.Errorf("a spent quota has the problem %+v", problem)
	}
}

func TestAPartAtItsThresholdDoesNotFlap(t *testing.T) {
	m := Start(t.Context(), hclog.NewNullLogger())
	now := time.Now()
	// changes gives one finding a second, and counts how often the servers would be told.
	changes := func(seconds int, fails func(second int) bool) (n int) {
		for second := range seconds {
			var found *structs.NodeProblem
			if fails(second) {
				found = &structs.NodeProblem{Cause: fmt.Sprint(second, " bytes are free")}
			}
			now = now.Add(time.Second)
			m.record(structs.PartDisk, found, now)
			if _, changed := chans.Take(m.Changed()); changed {
				n++
			}
		}
		return n
	}
	if n := changes(4, func(second int) bool { return second == 0 }); n != 2 || m.Problems() != nil {
		t.Errorf("one failure gave %d changes, and left %v", n, m.Problems())
	}
	if n := changes(600, func(second int) bool { return second%10 == 0 }); n > 5 || m.Problems() == nil {
		t.Errorf("a failure every ten seconds gave %d changes, and left %v", n, m.Problems())
	}
	if n := changes(100, func(int) bool { return false }); n != 1 {
		t.Errorf("the recovery gave %d changes", n)
	}
	if n := changes(4, func(second int) bool { return second == 0 }); n != 2 {
		t.Errorf("a failure long after gave %d changes", n)
	}
}

func TestACheckThatHangsIsAProblemAndHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer, began := make(chan struct{}), time.Now()
		run := func(context.Context, bool) *structs.NodeProblem {
			<-answer
			return nil
		}
		m := Start(t.Context(), hclog.NewNullLogger(), Check{Part: structs.PartDisk, Every: time.Second, Run: run, Hung: &structs.NodeProblem{Cause: "hung"}})
		for range 10 {
			m.CheckNow(t.Context())
		}
		if waited := time.Since(began); waited > 2*answerTimeout {
			t.Errorf("its callers waited %s", waited)
		}
		<-m.Changed()
		if problems := m.Problems(); len(problems) != 1 || time.Since(began) != hungAfter {
			t.Errorf("after %s the problems are %v", time.Since(began), problems)
		}
		close(answer)
		<-m.Changed()
		if problems := m.Problems(); problems != nil {
			t.Errorf("once it answers, the problems are %v", problems)
		}
	})
}
