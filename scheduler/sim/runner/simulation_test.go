package runner

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
)

var (
	from   = flag.Uint64("from", 1, "the first seed")
	seeds  = flag.Uint64("seeds", 0, "how many seeds to play")
	during = flag.Duration("for", 0, "how long to play seeds")
	traced = flag.Uint64("seed", 0, "a seed whose history to print")
)

func TestMain(m *testing.M) {
	// A world is tiny and short-lived, so by default most of the time would go to collecting garbage.
	debug.SetGCPercent(1600)
	os.Exit(m.Run())
}

// play runs seeds on all cores until count or the time is used up, or several have failed. It returns how many it ran.
func play(t *testing.T, first, count uint64, limit time.Duration) (uint64, Tally) {
	const mostFailures, progressEvery = 5, 10_000
	var next, played, failures atomic.Uint64
	var workers sync.WaitGroup
	start, tallies := time.Now(), make([]Tally, runtime.GOMAXPROCS(0))
	for i := range tallies {
		tallies[i] = Tally{}
		workers.Go(func() {
			for failures.Load() < mostFailures && (limit == 0 || time.Since(start) < limit) {
				n := next.Add(1) - 1
				if n >= count {
					return
				}
				if err := Run(first+n, tallies[i], nil); err != nil {
					failures.Add(1)
					t.Errorf("%v\nreplay it with: make sim SEED=%d", err, first+n)
				}
				if done := played.Add(1); done%progressEvery == 0 {
					t.Logf("%d seeds after %s", done, time.Since(start).Round(time.Second))
				}
			}
		})
	}
	workers.Wait()
	total := Tally{}
	for _, tally := range tallies {
		for what, n := range tally {
			total[what] += n
		}
	}
	return played.Load(), total
}

func TestFixedSeeds(t *testing.T) {
	_, tally := play(t, 1, 400, 0)
	// A generator that no longer reaches something would leave the seeds passing.
	for _, what := range []string{
		"Submit", "Submit memoized", "Shutdown", "Suspend", "Resume", "Set", "Retry", "Retry from the archive", "Delete", "Apply", "Limit",
		"Collect", "Silence", "Cleaned", "refused", "late", "dropped", "new leader", "plan lost with its leader", "snapshot restored",
		"stuck on a person", "stuck on a zero limit", "stuck in a cycle", "stuck without a node",
		"Leave", "Drain", "Purge", "Pause", "settling", "lease ran out", "node kept", "node kept after a lapse", "left paused or draining",
		"cache hit", "daemon serving", "task with artifacts", "task of several containers", "task that is a request", "task with a claim",
		"task with an image", "node of the first release", "waiting for an upgraded node",
		"task borrowed", "task of a workflowTemplateRef", "template missing", "DeleteObject",
		"SuspendCron", "instant fired", "instant forbidden", "instant missed", "instant caught up", "clock set back", "waiting for admission",
		"Unsuspend", "daemon started by a retry", "global output replaced",
	} {
		if tally[what] == 0 && !t.Failed() {
			t.Errorf("no seed got to %q", what)
		}
	}
}

func TestSeedsReplayExactly(t *testing.T) {
	for seed := uint64(1); seed <= 30; seed++ {
		var first, second bytes.Buffer
		fmt.Fprint(&first, Run(seed, Tally{}, &first))
		fmt.Fprint(&second, Run(seed, Tally{}, &second))
		if !bytes.Contains(first.Bytes(), []byte("+ steps")) || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("seed %d left no history, or two different ones", seed)
		}
	}
}

// TestAsAsked is `make sim`.
func TestAsAsked(t *testing.T) {
	testenv.OnRequest(t, *traced != 0 || *seeds != 0 || *during != 0, "-seeds, -for or -seed")
	if *traced != 0 {
		if err := Run(*traced, Tally{}, os.Stdout); err != nil {
			t.Error(err)
		}
		return
	}
	if *seeds == 0 {
		*seeds = math.MaxUint64
	}
	played, tally := play(t, *from, *seeds, *during)
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		fmt.Printf("%10d  %s\n", tally[what], what)
	}
	fmt.Printf("played seeds %d to %d\n", *from, *from+played-1)
}
