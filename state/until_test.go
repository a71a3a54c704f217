package state

import (
	"testing"

	"github.com/weirflow/weir/structs"
)

func TestUntilAbandonsAReaderAtItsNextRow(t *testing.T) {
	store := NewStore()
	draft := NewDraft(store.View())
	draft.Put(&structs.Node{ID: "a"}, &structs.Node{ID: "b"}, &structs.Node{ID: "c"})
	if err := store.Apply(draft.Plan()); err != nil {
		t.Fatal(err)
	}
	for stopAt, want := range map[int]int{2: 2, 4: 3} {
		stop, rows := make(chan struct{}), 0
		finished := store.View().Until(stop, func(view *View) {
			for range All[*structs.Node](view.Reader) {
				rows++
				if rows == stopAt {
					close(stop)
				}
			}
		})
		if rows != want || finished != (want == 3) {
			t.Errorf("with a stop at row %d, it read %d and reported %t", stopAt, rows, finished)
		}
	}
}
