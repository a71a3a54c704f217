package ledger

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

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

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
