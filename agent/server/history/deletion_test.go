package history

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// BenchmarkDeletingAWorkflowsArtifacts shows whether a deletion stays linear, although Pebble steps over the remains of deleted rows.
func BenchmarkDeletingAWorkflowsArtifacts(b *testing.B) {
	for _, artifacts := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(artifacts), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				store := storeWithDisposals(b, artifacts)
				b.StartTimer()
				planner := scheduler.New()
				writes := []msg.Write{{Event: msg.DeleteEvent{WorkflowRef: store.View().Workflow(1).Ref()}}}
				for store.View().Workflow(1) != nil {
					must(b, store.Apply(planner.Pass(store.View(), writes, scheduler.Clock{Now: 1}, 1).Plan))
					writes = nil
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*artifacts), "ns/artifact")
		})
	}
}

// storeWithDisposals has one finished workflow on disk, whose artifacts go when it is deleted.
func storeWithDisposals(b *testing.B, artifacts int) *state.Store {
	folder, err := NewFolder(filepath.Join(b.TempDir(), "history"), nil, hclog.NewNullLogger())
	must(b, err)
	b.Cleanup(func() { must(b, folder.Close()) })
	store := state.NewStore()
	must(b, store.UseDisk(folder.Open))
	must(b, store.Restore(func(put func(structs.Row)) error {
		put(&structs.Workflow{ID: 1, Namespace: "default", Name: "w", Phase: structs.PhaseSucceeded, Steps: 1, Indexed: true})
		put(&structs.Cluster{Index: structs.FirstIndex, Format: 2, LastWorkflow: 1})
		put(&structs.Name{Namespace: "default", Name: "w", Workflow: 1})
		put(&structs.Spec{Workflow: 1})
		put(&structs.Step{Workflow: 1, Seq: structs.TopSeq, Kind: structs.KindTop, Stage: structs.StageSettled, Phase: structs.PhaseSucceeded})
		for i := range artifacts {
			put(&structs.Disposal{Workflow: 1, When: structs.CollectOnDeletion, Allocation: structs.AllocationID(i + 1), Artifact: structs.Artifact{Name: "a"}})
		}
		return nil
	}))
	return store
}
