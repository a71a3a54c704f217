package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
)

func TestLedgerStaysBoundedAndForgetsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	l, err := Open(path, false)
	must(t, err)
	end := &structs.TaskEnd{ExitCode: new(0), Result: strings.Repeat("r", 100_000)}
	const last = 200
	for id := structs.AllocationID(1); id <= last; id++ {
		l.commit(change{Put: &Record{Report: structs.AllocationReport{ID: id, End: end}}})
		if id > 1 {
			l.commit(change{Confirm: []structs.AllocationID{id}})
		}
	}
	l.commit(change{Forget: []structs.AllocationID{last}})
	must(t, l.journal.Close())
	info, err := os.Stat(path)
	must(t, err)
	if info.Size() > 2<<20 {
		t.Errorf("the journal has %d bytes", info.Size())
	}

	l, err = Open(path, false)
	must(t, err)
	defer l.journal.Close()
	if len(l.open) != 1 || len(l.notes) != last-2 || l.Knows(last) {
		t.Fatalf("%d are open and %d confirmed", len(l.open), len(l.notes))
	}
	if got := l.open[1].Report.End; *got.ExitCode != 0 || got.Result != end.Result {
		t.Errorf("the unconfirmed result came back as %.100v", got)
	}
}

func TestANoteStaysUntilItsLatestRevisionIsAnswered(t *testing.T) {
	l, err := Open(filepath.Join(t.TempDir(), "journal"), false)
	must(t, err)
	defer l.journal.Close()
	ids := []structs.AllocationID{1}
	l.Put(&Record{Report: structs.AllocationReport{ID: 1}, Namespace: "a"})
	l.Put(&Record{Report: structs.AllocationReport{ID: 1, End: &structs.TaskEnd{At: 5, ExitCode: new(3)}}})
	l.Confirm(ids)
	sent := l.Notes(10)
	if want := (Note{ID: 1, Namespace: "a", Failed: true, Ended: 5, Revision: 1}); len(sent) != 1 || sent[0] != want {
		t.Fatalf("got %+v, want %+v", sent, want)
	}
	l.Remove(ids)
	l.Forget(sent)
	sent = l.Notes(10)
	if len(sent) != 1 || !sent[0].Removed {
		t.Fatalf("after a clean-up and a late answer: got %+v", sent)
	}
	l.Forget(sent)
	if left := l.Notes(10); len(left) != 0 {
		t.Errorf("%+v are left", left)
	}
}

func TestBatchesOfNotesAreFullAndSortedAndMissNone(t *testing.T) {
	l, err := Open(filepath.Join(t.TempDir(), "journal"), false)
	must(t, err)
	defer l.journal.Close()
	l.Confirm([]structs.AllocationID{9, 8, 7, 6, 5, 4, 3, 2})
	sent := l.Notes(3)
	// Before the answer comes, one of the batch changes and two more tasks end. Those two wait for the next sort.
	l.Confirm([]structs.AllocationID{3, 10, 1})
	for _, want := range []string{"[3 5 6]", "[7 8 9]", "[1 10]", "[]"} {
		l.Forget(sent)
		l.Notes(1)
		sent = l.Notes(3)
		if got := fmt.Sprint(lists.Map(sent, func(note Note) structs.AllocationID { return note.ID })); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

// BenchmarkListing hands all notes to an agent in batches, as after an upgrade or the loss of the inventory.
func BenchmarkListing(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			l, err := Open(filepath.Join(b.TempDir(), "journal"), false)
			must(b, err)
			defer l.journal.Close()
			var ids []structs.AllocationID
			for id := range structs.AllocationID(n) {
				ids = append(ids, id+1)
			}
			for b.Loop() {
				b.StopTimer()
				l.Confirm(ids)
				b.StartTimer()
				for notes := l.Notes(4096); len(notes) > 0; notes = l.Notes(4096) {
					l.Forget(notes)
				}
			}
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
