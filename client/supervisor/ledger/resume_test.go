package ledger_test

import (
	"testing"

	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/task"
)

// FuzzResume checks that no record which is accepted as resumable makes a supervisor panic.
func FuzzResume(f *testing.F) {
	f.Add(ledger.ResumableEntry)
	f.Fuzz(func(_ *testing.T, entry []byte) {
		l, _ := ledger.Decode(entry) // A refused entry leaves the ledger empty.
		for _, r := range l.Unfinished() {
			if r.IsResumable() {
				new(task.Runner).Resume(r, &task.Settings{})
			}
		}
	})
}
