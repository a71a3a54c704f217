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
	requestedFaults  = flag.Int("faults", 0, "inject this many faults")
	requestedFor     = flag.Duration("for", 0, "inject faults for this long")
	requestedSeed    = flag.Uint64("seed", 0, "draw the faults from this seed; 0 picks one")
	requestedSecured = flag.Bool("secured", false, "turn on TLS and tokens")
)

const (
	// roundFaults is how many faults come between two audits.
	roundFaults = 20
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
	chaos(t, testcluster.Options{Secured: *requestedSecured}, seed, func(done int) bool {
		return wanted.Err() == nil && (*requestedFaults == 0 || done < *requestedFaults) && (*requestedFor == 0 || time.Now().Before(end))
	})
}

func TestALittleChaos(t *testing.T) {
	t.Parallel()
	chaos(t, testcluster.Options{}, 1, func(done int) bool { return done < 4 })
}

// chaos injects faults in rounds, each with its own workload and audit, for as long as goOn returns true.
func chaos(t *testing.T, options testcluster.Options, seed uint64, goOn func(done int) bool) {
	t.Logf("seed %d", seed)
	options.ShortTimeouts, options.ShortRetention = true, true
	c, random, done := testcluster.Start(t, options), rand.New(rand.NewPCG(seed, 0)), 0
	// From now on only a snapshot can bring a wiped server back.
	c.CompactPast(1, c.Servers...)
	var previous *workload.Workload
	for round := 1; goOn(done); round++ {
		w := workload.Start(t, c, fmt.Sprint("round", round))
		for ; done < round*roundFaults && goOn(done) && !t.Failed(); done++ {
			injectFault(t, pickTargets(c, w, random), random, done+1)
		}
		pickTargets(c, w, random).sendHistory(t)
		assertErrorsOnly(t, w.Audit(), "its node", "the machine restarted")
		w.AuditHistory()
		// The previous round's workflows must also have survived this round's faults.
		if previous != nil {
			previous.AuditLedger(0)
			previous.AuditHistory()
			previous.Discard()
		}
		previous = w
	}
	t.Logf("survived %d faults of seed %d", done, seed)
}

// injectFault injects one fault, sometimes with an instant fault on top, and undoes it. The next may come before all agents have recovered.
func injectFault(t *testing.T, s targets, random *rand.Rand, number int) {
	f, length := pick(random, faults), time.Duration(random.Int64N(int64(longestFault))).Round(time.Millisecond)
	if first, overlap := f, pick(random, instantFaults); random.IntN(3) == 0 {
		f = fault{first.name + "; " + overlap.name, func(s targets) { first.do(s); overlap.do(s) }}
	}
	t.Logf("%s fault %d, for %s: %s (%s)", time.Now().Format("15:04:05.000"), number, length, f.name, s)
	f.do(s)
	time.Sleep(length)
	s.UndoFaults()
	s.load.Release(s.Clients...)
	s.Write("pulse", fmt.Sprint(number))
	for _, m := range s.Members() {
		s.Await(m.Name+" is healthy", m.API.Health)
	}
}
