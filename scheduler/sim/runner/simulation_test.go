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

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/limits"
)

var (
	from   = flag.Uint64("from", 1, "the first seed")
	seeds  = flag.Uint64("seeds", 0, "how many seeds to run")
	during = flag.Duration("for", 0, "how long to run seeds")
	traced = flag.Uint64("seed", 0, "a seed whose history to print")
)

func TestMain(m *testing.M) {
	// A world is tiny and short-lived, so by default most of the time would go to collecting garbage.
	debug.SetGCPercent(1600)
	os.Exit(m.Run())
}

// runSeeds runs seeds on all cores until count or the time limit is used up, or several
// have failed. It returns how many it ran, and their coverage.
func runSeeds(t *testing.T, first, count uint64, limit time.Duration) (uint64, Coverage) {
	const mostFailures, progressEvery = 5, 10_000
	var next, ran, failures atomic.Uint64
	var workers sync.WaitGroup
	start, coverages := time.Now(), make([]Coverage, runtime.GOMAXPROCS(0))
	for i := range coverages {
		coverages[i] = Coverage{}
		workers.Go(func() {
			for failures.Load() < mostFailures && (limit == 0 || time.Since(start) < limit) {
				n := next.Add(1) - 1
				if n >= count {
					return
				}
				if err := Run(first+n, coverages[i], nil); err != nil {
					failures.Add(1)
					t.Errorf("%v\nreplay it with: make sim SEED=%d", err, first+n)
				}
				if done := ran.Add(1); done%progressEvery == 0 {
					t.Logf("%d seeds after %s", done, time.Since(start).Round(time.Second))
				}
			}
		})
	}
	workers.Wait()
	total := Coverage{}
	for _, coverage := range coverages {
		for what, n := range coverage {
			total[what] += n
		}
	}
	return ran.Load(), total
}

func TestFixedSeeds(t *testing.T) {
	testenv.Slow(t)
	_, coverage := runSeeds(t, 1, 400, 0)
	// The seeds would still pass if the generator stopped reaching a feature, so each must be seen at least once.
	for _, what := range []string{
		"Submit", "Submit memoized", "Shutdown", "Suspend", "Resume", "Set", "Retry", "Retry from the archive", "Delete", "Apply", "Limit",
		"Collect", "Silence", "Cleaned", "refused", "late", "dropped", "new leader", "plan lost with its leader", "snapshot restored",
		"rows moved to the disk", "cache entry evicted", "DeleteConfigMap",
		"stuck on a person", "stuck on a zero limit", "stuck in a cycle", "stuck without a node",
		"move done", "move failed", "move impossible", "clean-up held back",
		"Leave", "Health", "Drain", "Purge", "Pause", "settling", "lease ran out", "node kept", "node kept after a lapse", "left paused or draining",
		"task with an address", "waiting beside a daemon", "waiting for a port",
		"cache hit", "daemon serving", "task with artifacts", "task of several containers", "task that is a request", "task with a claim", "task with a shared text",
		"task with a Secret", "task with an image", "node of the first release", "waiting for an upgraded node",
		"task borrowed", "task of a workflowTemplateRef", "template missing", "DeleteObject",
		"SuspendCron", "instant fired", "instant forbidden", "instant missed", "instant caught up", "clock set back", "clock set forward", "waiting for admission",
		"placed again", "out of starts", "attempt interrupted", "retry steered",
		"Unsuspend", "daemon started by a retry", "global output replaced",
	} {
		if coverage[what] == 0 && !t.Failed() {
			t.Errorf("no seed got to %q", what)
		}
	}
}

// No seed comes near the real limits on what grows over time, so these run with tiny ones.
func TestSeedsAtTheLimits(t *testing.T) {
	testenv.Slow(t)
	for limit, most := range map[*limits.Limit]int{
		&limits.NamespaceObjects: 3, &limits.ClusterObjects: 5, &limits.ManualRetries: 1, &limits.AbsentNodes: 0, &limits.PendingCleanups: 1,
	} {
		limittest.Lower(t, limit, most)
	}
	_, coverage := runSeeds(t, 1001, 150, 0)
	for _, what := range []string{"beyond namespace-objects", "beyond cluster-objects", "beyond manual-retries", "key orphaned"} {
		if coverage[what] == 0 && !t.Failed() {
			t.Errorf("no seed got to %q", what)
		}
	}
}

func TestSeedsReplayExactly(t *testing.T) {
	last := uint64(30)
	if testing.Short() {
		last = 15
	}
	for seed := uint64(1); seed <= last; seed++ {
		var first, second bytes.Buffer
		fmt.Fprint(&first, Run(seed, Coverage{}, &first))
		fmt.Fprint(&second, Run(seed, Coverage{}, &second))
		if !bytes.Contains(first.Bytes(), []byte("+ steps")) || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("seed %d left no history, or two different ones", seed)
		}
	}
}

// TestRequestedSeeds is `make sim`.
func TestRequestedSeeds(t *testing.T) {
	testenv.OnRequest(t, *traced != 0 || *seeds != 0 || *during != 0, "-seeds, -for or -seed")
	if *traced != 0 {
		if err := Run(*traced, Coverage{}, os.Stdout); err != nil {
			t.Error(err)
		}
		return
	}
	if *seeds == 0 {
		*seeds = math.MaxUint64
	}
	ran, coverage := runSeeds(t, *from, *seeds, *during)
	for _, what := range slices.Sorted(maps.Keys(coverage)) {
		fmt.Printf("%10d  %s\n", coverage[what], what)
	}
	fmt.Printf("played seeds %d to %d\n", *from, *from+ran-1)
}
