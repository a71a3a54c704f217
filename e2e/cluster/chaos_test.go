package cluster

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"testing"
	"time"

	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
	"github.com/weirflow/weir/internal/testenv"
)

var (
	askedFaults  = flag.Int("faults", 0, "inflict this many faults")
	askedFor     = flag.Duration("for", 0, "inflict faults for this long")
	askedSeed    = flag.Uint64("seed", 0, "draw the faults from this seed; 0 picks one")
	askedSecured = flag.Bool("secured", false, "turn on TLS and tokens")
)

const (
	// roundFaults is how many faults come between two audits.
	roundFaults = 20
	// longestFault reaches past an election and a node's disconnection. Shorter ones catch those half done.
	longestFault = 3 * time.Second
)

func TestChaosAsAsked(t *testing.T) {
	testenv.OnRequest(t, *askedFaults != 0 || *askedFor != 0, "`make chaos`")
	seed := *askedSeed
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e6)
	}
	// Ctrl-C goes on to the audit, and so to a clean end.
	wanted, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	end := time.Now().Add(*askedFor)
	chaos(t, testcluster.Options{Secured: *askedSecured}, seed, func(done int) bool {
		return wanted.Err() == nil && (*askedFaults == 0 || done < *askedFaults) && (*askedFor == 0 || time.Now().Before(end))
	})
}

func TestALittleChaos(t *testing.T) {
	t.Parallel()
	chaos(t, testcluster.Options{}, 1, func(done int) bool { return done < 4 })
}

// chaos inflicts faults in rounds, each with a workload and an audit of its own, for as long as goOn says.
func chaos(t *testing.T, options testcluster.Options, seed uint64, goOn func(done int) bool) {
	t.Logf("seed %d", seed)
	options.Impatient = true
	c, dice, done := testcluster.Start(t, options), rand.New(rand.NewPCG(seed, 0)), 0
	var previous *workload.Workload
	for round := 1; goOn(done); round++ {
		w := workload.Start(t, c, fmt.Sprint("round", round))
		for ; done < round*roundFaults && goOn(done) && !t.Failed(); done++ {
			inflict(t, cast(c, w, dice), dice, done+1)
		}
		assertErrorsOnly(t, w.Audit(), "its node", "the machine restarted")
		// The last round's work must have outlived this one's faults too.
		if previous != nil {
			previous.AuditLedger(0)
			previous.Discard()
		}
		previous = w
	}
	t.Logf("survived %d faults of seed %d", done, seed)
}

// inflict does one fault, sometimes with a blow on top, and undoes it. The next may come before all have recovered.
func inflict(t *testing.T, s scene, dice *rand.Rand, number int) {
	f, length := pick(dice, faults), time.Duration(dice.Int64N(int64(longestFault))).Round(time.Millisecond)
	if first, blow := f, pick(dice, blows); dice.IntN(3) == 0 {
		f = fault{first.name + "; " + blow.name, func(s scene) { first.do(s); blow.do(s) }}
	}
	t.Logf("%s fault %d, for %s: %s (%s)", time.Now().Format("15:04:05.000"), number, length, f.name, s)
	f.do(s)
	time.Sleep(length)
	s.Revive()
	s.load.Release(s.Clients...)
	s.Write("pulse", fmt.Sprint(number))
	for _, m := range s.Members() {
		s.Await(m.Name+" is healthy", m.API.Health)
	}
}
