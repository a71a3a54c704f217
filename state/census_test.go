package state

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/weirflow/weir/structs"
)

// TestCensusAgreesWithAWalk writes and deletes steps, restores, and offers stale plans, at random.
func TestCensusAgreesWithAWalk(t *testing.T) {
	places := []*structs.Waiter{nil}
	for kind := structs.QueueParallelism; kind <= structs.QueueNode; kind++ {
		places = append(places, &structs.Waiter{Queue: structs.Queue{Kind: kind}})
	}
	steps := rapid.Custom(func(t *rapid.T) *structs.Step {
		return &structs.Step{
			Workflow: 1, Seq: structs.Seq(rapid.IntRange(1, 8).Draw(t, "seq")), Hidden: rapid.Bool().Draw(t, "hidden"),
			Phase: rapid.SampledFrom(StepPhases[:]).Draw(t, "phase"), Wait: structs.Wait{Waiter: rapid.SampledFrom(places).Draw(t, "place")},
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		store := NewStore()
		apply := func(t *rapid.T, lag structs.Index, change func(*Draft, ...structs.Row)) {
			draft := NewDraft(store.View())
			for _, step := range rapid.SliceOf(steps).Draw(t, "steps") {
				change(draft, step)
			}
			if plan := draft.Plan(); plan != nil {
				plan.Follows -= lag
				if err := store.Apply(plan); (err == nil) != (lag == 0) {
					t.Fatalf("a plan that lags by %d gives %v", lag, err)
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"put":    func(t *rapid.T) { apply(t, 0, (*Draft).Put) },
			"delete": func(t *rapid.T) { apply(t, 0, (*Draft).Delete) },
			"stale":  func(t *rapid.T) { apply(t, 1, (*Draft).Put) },
			"restore": func(t *rapid.T) {
				err := store.Restore(func(put func(structs.Row)) error {
					for _, step := range rapid.SliceOf(steps).Draw(t, "steps") {
						put(step)
					}
					return nil
				})
				if err != nil {
					t.Fatal(err)
				}
			},
			"": func(t *rapid.T) {
				if got, want := store.Census(), takeCensus(store.View().Reader); got != want {
					t.Fatalf("got %+v, want %+v", got, want)
				}
			},
		})
	})
}
