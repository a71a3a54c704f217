package cluster

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weirflow/weir/e2e/cluster/testcluster"
)

// BenchmarkFailover times the way from the leader's SIGKILL to the next successful write, at default settings.
// The writer is an ordinary client of all three servers.
func BenchmarkFailover(b *testing.B) {
	const kills = 15
	c := testcluster.Start(b, testcluster.Options{})
	var waits []time.Duration
	for b.Loop() {
		for range kills {
			leader, killed := c.Leader(), time.Now()
			leader.Kill()
			c.Write("pulse", strconv.Itoa(len(waits)))
			waits = append(waits, time.Since(killed))
			leader.Start()
			c.AwaitHealthy()
		}
	}
	slices.Sort(waits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(waits[len(waits)/2].Seconds(), "s/median")
	b.ReportMetric(waits[len(waits)-1].Seconds(), "s/worst")
}
