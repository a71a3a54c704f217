package metrics

import (
	"fmt"
	"testing"

	"github.com/weirflow/weir/agent/metrics/metricstest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// BenchmarkScrape reads a leader with 5,000 workflows, whose million steps all wait for one lock.
func BenchmarkScrape(b *testing.B) {
	const workflows, steps = 5000, 200
	store, lock := state.NewStore(), &structs.Lock{Name: "default/Database/pool", Waiting: workflows * steps}
	err := store.Restore(func(put func(structs.Row)) error {
		put(lock)
		for id := structs.WorkflowID(1); id <= workflows; id++ {
			put(&structs.Workflow{ID: id, Namespace: fmt.Sprint("n", id%20), Phase: structs.PhaseRunning})
			for seq := range structs.Seq(steps) {
				put(&structs.Step{Workflow: id, Seq: seq, Phase: structs.PhasePending})
				put(&structs.Waiter{Queue: lock.Queue(), Workflow: id, Ticket: uint64(seq), Step: seq, Since: 1})
			}
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	registry := New(Config{Server: NewServer(store, func() Vitals { return Vitals{Leads: true} })})
	for b.Loop() {
		metricstest.Scrape(b, registry).Expect(b, metricstest.Samples{`weir_steps{phase="Pending"}`: workflows * steps})
	}
}
