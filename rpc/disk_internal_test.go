package rpc

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func TestANodeAsksAboutOneBatchAtATime(t *testing.T) {
	request := &msg.NeededRequest{Allocations: slices.Repeat([]structs.AllocationID{1}, limits.EvictionBatch.Max+1)}
	if _, err := new(endpoints).needed(t.Context(), request); msg.CodeOf(err) != msg.CodeTooLarge {
		t.Errorf("got %v", err)
	}
}

// BenchmarkNeeded answers a full batch while a workflow of 200,000 steps runs, each of which has saved an artifact.
func BenchmarkNeeded(b *testing.B) {
	store := state.NewStore()
	draft := state.NewDraft(store.View())
	draft.Put(&structs.Workflow{ID: 1, Namespace: "default", Name: "large", Phase: structs.PhaseRunning}, &structs.Listing{Namespace: "default", Workflow: 1})
	var ids []structs.AllocationID
	for i := range 200_000 {
		ids = append(ids, structs.AllocationID(i+1))
		saved := []structs.Artifact{{Location: structs.Location{Held: &structs.Held{Allocation: ids[i]}}}}
		draft.Put(&structs.Step{Workflow: 1, Seq: structs.TopSeq + structs.Seq(i), Phase: structs.PhaseSucceeded, OutputArtifacts: saved})
	}
	if err := store.Apply(draft.Plan()); err != nil {
		b.Fatal(err)
	}
	ids = ids[:limits.EvictionBatch.Max]
	for b.Loop() {
		if needed := neededOf(store.View(), "default", ids); len(needed) != len(ids) {
			b.Fatalf("%d are needed", len(needed))
		}
	}
}
