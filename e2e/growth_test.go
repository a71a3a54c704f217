package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirflow/weir/e2e/harness"
)

// BenchmarkFanOutGrowth reports what a task costs in a durable fan-out of 20,000 and of 2,000. A ratio near 1 is linear time.
func BenchmarkFanOutGrowth(b *testing.B) {
	const small, large = 2_000, 20_000
	var tookSmall, tookLarge time.Duration
	for b.Loop() {
		tookSmall += timeFanOut(b, small)
		tookLarge += timeFanOut(b, large)
	}
	perSmall, perLarge := tookSmall.Seconds()/small, tookLarge.Seconds()/large
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*perSmall/float64(b.N), "ms/task@2k")
	b.ReportMetric(1000*perLarge/float64(b.N), "ms/task@20k")
	b.ReportMetric(perLarge/perSmall, "ratio")
}

func timeFanOut(b *testing.B, items int) time.Duration {
	a := harness.Dev(b, "-data-dir", "data")
	name := a.Submit(workflow("", fanOut(items), `{name: item, `+takesItem+`, container: {command: ["true"]}}`))
	a.Run(0, "wait", name).Prints(fmt.Sprintf("%d/%d", items, items))
	a.Run(0, "operator", "check")
	status := a.Get(name).Status
	a.Stop()
	return status.FinishedAt.Sub(status.StartedAt)
}
