package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestATaskThatItsNodeCannotStartRunsOnceElsewhere(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("broken", "-driver", "raw_exec")
	f.join("spare", "-driver", "raw_exec", "-taint", "spare:PreferNoSchedule")
	folders, _ := filepath.Glob(filepath.Join(f.Dir, "broken", "*", "tasks")) // The pattern is valid.
	if len(folders) != 1 {
		t.Fatalf("the node has the folders %v", folders)
	}
	if err := os.RemoveAll(folders[0]); err != nil {
		t.Fatal(err)
	}
	name := f.Submit(workflow("", script("main", "echo ran >> $DIR/ledger; echo done", "")))
	f.Run(0, "logs", "-f", name).Prints("done\n")
	f.Run(0, "wait", name)
	f.Run(0, "get", name).Prints("did not start on broken: preparing the task's files")
	assertLedger(t, f.Agent, "ran")

	missing := f.Submit(workflow("", `{name: main, container: {command: [no-such-command]}}`))
	f.Run(1, "wait", missing)
	f.Run(0, "get", missing).Prints("not found in the task's PATH")
}
