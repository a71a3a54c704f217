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
	if len(l.open) != 1 || len(l.confirmed) != last-2 || l.Knows(last) {
		t.Fatalf("%d are open and %d confirmed", len(l.open), len(l.confirmed))
	}
	if got := l.open[1].Report.End; *got.ExitCode != 0 || got.Result != end.Result {
		t.Errorf("the unconfirmed result came back as %.100v", got)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
