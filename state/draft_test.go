package state

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirflow/weir/structs"
)

// TestDraftAgreesWithModel writes, rolls back and commits at random, and compares every read with a map.
func TestDraftAgreesWithModel(t *testing.T) {
	seqs := rapid.SampledFrom([]structs.Seq{1, 2, 3, 255, 256, 257, 65535, 1 << 40})
	property := rapid.MakeFuzz(func(t *rapid.T) {
		store := NewStore()
		draft, model := NewDraft(store.View()), map[structs.Seq]int{}
		mark, marked := draft.Mark(), maps.Clone(model)
		agree := func(r Reader) {
			from := seqs.Draw(t, "from")
			var got, want []structs.Seq
			for step := range r.Steps(255, from) {
				got = append(got, step.Seq)
				if step.Next != model[step.Seq] || r.Step(255, step.Seq) != step {
					t.Fatalf("step %d holds %d, want %d", step.Seq, step.Next, model[step.Seq])
				}
			}
			for _, seq := range slices.Sorted(maps.Keys(model)) {
				if seq >= from {
					want = append(want, seq)
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("from %d: got %v, want %v", from, got, want)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				seq, n := seqs.Draw(t, "seq"), rapid.Int().Draw(t, "n")
				draft.Put(&structs.Step{Workflow: 255, Seq: seq, Children: structs.Children{Next: n}})
				draft.Put(&structs.Step{Workflow: 256, Seq: seq})
				model[seq] = n
			},
			"delete": func(t *rapid.T) {
				seq := seqs.Draw(t, "seq")
				draft.Delete(&structs.Step{Workflow: 255, Seq: seq})
				delete(model, seq)
			},
			"mark":     func(*rapid.T) { mark, marked = draft.Mark(), maps.Clone(model) },
			"rollback": func(*rapid.T) { draft.Rollback(mark); model = maps.Clone(marked) },
			"commit": func(t *rapid.T) {
				if plan := draft.Plan(); plan != nil {
					if err := store.Apply(plan); err != nil {
						t.Fatal(err)
					}
				}
				agree(store.View().Reader)
				draft = NewDraft(store.View())
				mark, marked = draft.Mark(), maps.Clone(model)
			},
			"": func(*rapid.T) { agree(draft.Reader) },
		})
	})
	for seed := range byte(50) {
		input := make([]byte, 1<<15)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(input)
		t.Run("", func(t *testing.T) { property(t, input) })
	}
}

func TestPlanFromAnOldViewIsRejected(t *testing.T) {
	store := NewStore()
	plan := func(name string) *structs.Plan {
		draft := NewDraft(store.View())
		draft.Put(&structs.ConfigMap{Namespace: "ns", Name: name})
		return draft.Plan()
	}
	current, deposed := plan("current"), plan("deposed")
	if err := store.Apply(current); err != nil {
		t.Fatal(err)
	}
	if err := store.Apply(deposed); !errors.Is(err, ErrStalePlan) || store.View().ConfigMap("ns", "deposed") != nil {
		t.Errorf("the second plan at one index gave %v", err)
	}
}

func TestWritesThatCancelMakeNoPlan(t *testing.T) {
	draft := NewDraft(NewStore().View())
	row := &structs.Cursor{Workflow: 1, Step: 1}
	draft.Put(row)
	draft.Delete(row)
	if rows, bytes := draft.Size(); rows != 0 || bytes != 0 || draft.Plan() != nil {
		t.Errorf("the draft has %d rows of %d bytes", rows, bytes)
	}
}
