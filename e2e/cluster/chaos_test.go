package cluster

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/e2e/cluster/machine"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/internal/testenv"
)

var (
	requestedFaults  = flag.Int("faults", 0, "inject this many faults")
	requestedFor     = flag.Duration("for", 0, "inject faults for this long")
	requestedSeed    = flag.Uint64("seed", 0, "draw the faults from this seed; 0 picks one")
	requestedSecured = flag.Bool("secured", false, "turn on TLS and tokens")
	requestedOnly    = flag.String("only", "", "inject only the faults whose names match this regular expression")
)

const (
	// roundFaults is how many faults come between two audits.
	roundFaults = 20
	// mixedEvery is how many rounds come to one of mixed versions. The second round is the first of those.
	mixedEvery = 5
	// upgradeSpacing is how many faults of such a round come to one step of the upgrade. The step is the first of them.
	upgradeSpacing = 3
	// syncEvery is how many faults come between two syncs of all disks. A log that has been synced must survive a loss of power.
	syncEvery = 5
	// longestFault outlasts an election and a node's disconnection. Shorter faults end in the middle of those.
	longestFault = 3 * time.Second
)

func TestRequestedChaos(t *testing.T) {
	testenv.OnRequest(t, *requestedFaults != 0 || *requestedFor != 0, "`make chaos`")
	seed := *requestedSeed
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e6)
	}
	// Ctrl-C stops the faults but still runs the audit.
	wanted, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	end := time.Now().Add(*requestedFor)
	only, err := regexp.Compile(*requestedOnly)
	harness.Must(t, err)
	c := newChaos(t, seed, only, func(done int) bool {
		return wanted.Err() == nil && (*requestedFaults == 0 || done < *requestedFaults) && (*requestedFor == 0 || time.Now().Before(end))
	})
	c.options.Secured = *requestedSecured
	c.run(t)
}

var everyFault = regexp.MustCompile("")

func TestALittleChaos(t *testing.T) {
	t.Parallel()
	newChaos(t, 1, everyFault, func(done int) bool { return done < 4 }).run(t)
}

func TestAnUpgradeAmidFaults(t *testing.T) {
	t.Parallel()
	newChaos(t, 1, everyFault, func(done int) bool { return done < upgradeSpacing*len(upgrade) }).mixedRound(t)
}

// chaos injects faults in rounds, each with its own workload and audit.
type chaos struct {
	options testcluster.Options
	seed    uint64
	random  *rand.Rand
	// only matches the names of the faults that are wanted, and goOn says whether more are.
	only *regexp.Regexp
	goOn func(done int) bool
	// done counts the faults. injected counts them by name, and also those that came on top of others.
	done     int
	injected map[string]int
}

// newChaos finds out which features the system has, and names the faults that are left out for want of the others.
func newChaos(t *testing.T, seed uint64, only *regexp.Regexp, goOn func(done int) bool) *chaos {
	t.Logf("seed %d", seed)
	c := &chaos{seed: seed, random: rand.New(rand.NewPCG(seed, 0)), only: only, goOn: goOn, injected: map[string]int{}}
	c.options.ShortTimeouts = true
	for _, feature := range []testcluster.Feature{links, disks, clocks, caps} {
		err := feature.Probe(t)
		if err == nil {
			c.options.Features = append(c.options.Features, feature)
			continue
		}
		t.Logf("there are no %s (%v), so these faults are left out:", feature, err)
		for _, f := range faults {
			if f.needs == feature {
				t.Log("  ", f.name)
			}
		}
		if feature == disks {
			t.Log("   the loss of unsynced writes, when the power goes off")
		}
	}
	return c
}

// mix returns the faults that are wanted and possible, and have all the traits.
func (c *chaos) mix(traits trait) []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		return f.traits&traits != traits || f.needs != "" && !c.options.Has(f.needs) || !c.only.MatchString(f.name)
	})
}

// deal returns a function that draws faults as from a shuffled deck, so that even a short run has most kinds.
func (c *chaos) deal(mix []fault) func() fault {
	var deck []int
	return func() fault {
		if len(deck) == 0 {
			deck = c.random.Perm(len(mix))
		}
		top := deck[0]
		deck = deck[1:]
		return mix[top]
	}
}

// run keeps one cluster through all rounds, except those of mixed versions. An upgrade cannot be undone, so each of those has its own.
func (c *chaos) run(t *testing.T) {
	if len(c.mix(0)) == 0 {
		t.Fatalf("no fault that is possible here matches %q", c.only)
	}
	defer c.report(t, time.Now())
	options := c.options
	options.ShortRetention = true
	s, draw := targets{Cluster: testcluster.Start(t, options)}, c.deal(c.mix(0))
	// From now on only a snapshot can bring a wiped server back.
	s.CompactPast(1, s.Servers...)
	for round := 1; c.goOn(c.done) && !t.Failed(); round++ {
		if round%mixedEvery == 2 && len(c.mix(basic)) > 0 {
			// This is skipped, and says so, where the first release cannot be built.
			t.Run("mixed", c.mixedRound)
			continue
		}
		previous := s.load
		s.load = workload.Start(t, s.Cluster, fmt.Sprint("round", round))
		if options.Has(caps) {
			s.heavy = s.load.StartHeavy()
		}
		c.injectRound(t, s, instant, func(int) fault { return draw() })
		s.redraw(c.random).sendHistory(t)
		assertErrorsOnly(t, s.load.Audit(), chaosErrors...)
		if s.heavy != nil {
			assertErrorsOnly(t, s.heavy.Audit(), chaosErrors...)
		}
		s.SyncDisks()
		s.load.AuditHistory()
		// The previous round's workflows must also have survived this round's faults.
		if previous != nil {
			previous.AuditLedger(0)
			previous.AuditHistory()
			previous.AuditLeftovers()
			previous.Discard()
		}
		for _, m := range s.Servers {
			t.Logf("%s has had %d MiB of memory at most since its start, and has %d MiB of history", m, machine.PeakBytes(m.PID())>>20, m.CheckpointBytes()>>20)
		}
		s.CorrectClocks()
		s.RotateLogs()
	}
	if s.load != nil && !t.Failed() {
		s.load.Discard()
		s.load.AuditLeftovers()
	}
}

// chaosErrors are the reasons for which a task may end as Error. The audit requires a matching fault for a dead supervisor and a full disk.
var chaosErrors = append([]string{"its node", "which holds it, was lost", "which held it, is lost", "supervisor died"}, fullDiskErrors...)

// fullDiskErrors are what a full disk may do to a task that has started. One that has not must be placed again.
var fullDiskErrors = []string{"while writing the task's log", "while recording the task's end", "while saving the artifact"}

// mixedRound starts a cluster of the first release. It takes the steps of the upgrade in order, with other faults after each.
func (c *chaos) mixedRound(t *testing.T) {
	options := c.options
	options.FirstRelease = true
	options.Features = slices.DeleteFunc(slices.Clone(options.Features), func(f testcluster.Feature) bool { return f == clocks || f == caps })
	s, draw := targets{Cluster: testcluster.Start(t, options)}, c.deal(c.mix(basic))
	s.load = workload.Start(t, s.Cluster, "mixed")
	c.injectRound(t, s, instant|basic, func(i int) fault {
		if step := i / upgradeSpacing; i%upgradeSpacing == 0 && step < len(upgrade) {
			return upgrade[step]
		}
		return draw()
	})
	assertErrorsOnly(t, s.load.Audit(), chaosErrors...)
}

// injectRound injects a round's faults. One in three has a second on top, which has the traits of overlaps.
func (c *chaos) injectRound(t *testing.T, s targets, overlaps trait, next func(i int) fault) {
	for i := 0; i < roundFaults && c.goOn(c.done) && !t.Failed(); i++ {
		together := []fault{next(i)}
		if mix := c.mix(overlaps); len(mix) > 0 && c.random.IntN(3) == 0 {
			together = append(together, pick(c.random, mix))
		}
		c.inject(t, s.redraw(c.random), together)
		if c.done%syncEvery == 0 {
			s.SyncDisks()
		}
	}
}

// inject injects faults together, and undoes them. The next may come before all agents have recovered.
func (c *chaos) inject(t *testing.T, s targets, together []fault) {
	length := time.Duration(c.random.Int64N(int64(longestFault))).Round(time.Millisecond)
	names := lists.Map(together, func(f fault) string { return f.name })
	c.done++
	t.Logf("%s fault %d, for %s: %s (%s)", time.Now().Format("15:04:05.000"), c.done, length, strings.Join(names, "; "), s)
	for _, f := range together {
		c.injected[f.name]++
		f.do(s)
	}
	time.Sleep(length)
	s.UndoFaults()
	s.load.Release(s.Clients...)
	if s.heavy != nil {
		s.heavy.Relieve()
	}
	s.Write("pulse", fmt.Sprint(c.done))
	for _, m := range s.Members() {
		s.Await(m.Name+" is back", func(ctx context.Context) error {
			err := m.API.Health(ctx)
			// A node's disk or memory must be well for up to half a minute before it takes work again. Only the audit waits for that.
			if err != nil && strings.HasPrefix(err.Error(), "the node is unhealthy") {
				return nil
			}
			return err
		})
	}
}

func (c *chaos) report(t *testing.T, began time.Time) {
	var table []byte
	for _, name := range slices.Sorted(maps.Keys(c.injected)) {
		table = fmt.Appendf(table, "\n%5d  %s", c.injected[name], name)
	}
	t.Logf("these faults were injected, alone or on top of another:%s", table)
	if !t.Failed() {
		t.Logf("survived %d faults of seed %d in %s", c.done, c.seed, time.Since(began).Round(time.Second))
	}
}
