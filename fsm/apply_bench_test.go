package fsm

import (
	"testing"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// BenchmarkApply decodes and applies a full plan, in a state of 100,000 steps.
func BenchmarkApply(b *testing.B) {
	plan, store := typicalPlan(), state.NewStore()
	step := *plan.Puts[0].(*structs.Step)
	must(b, store.Restore(func(put func(structs.Row)) error {
		for step.Seq = range 100_000 {
			put(new(step))
		}
		return nil
	}))
	// Without a cluster row the index stands still, so one entry can be applied again and again.
	plan.Follows = store.View().Cluster().Index
	entry, err := EncodePlan(plan, nil)
	must(b, err)
	machine := New(store, nil)
	b.ReportAllocs()
	for b.Loop() {
		must(b, machine.Replay(&raft.Log{Data: entry}))
	}
}
