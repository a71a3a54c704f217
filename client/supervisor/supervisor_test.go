package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/structs"
)

func TestMain(m *testing.M) {
	RunIfAsked()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLedgerStaysBoundedAndForgetsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	l, err := Open(path, false)
	must(t, err)
	end := &structs.TaskEnd{ExitCode: new(0), Result: strings.Repeat("r", 100_000)}
	const last = 200
	for id := structs.AllocationID(1); id <= last; id++ {
		l.commit(change{Put: &record{Report: structs.AllocationReport{ID: id, End: end}}})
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

func TestLapseIsFinalEvenBeforeItIsNoticed(t *testing.T) {
	var ls leases
	ls.renew(Clock())
	job := new(Runner).New(&structs.Allocation{Task: &structs.Task{Lease: time.Hour, Grace: time.Minute}}, &Settings{})
	var err error
	job.lease, err = ls.take(t.Context(), time.Hour)
	must(t, err)
	ls.enforce(job)
	must(t, job.ctx.Err())

	// As after a suspend that outlasted the lease and the grace.
	job.lease.until = Clock() - Instant(2*time.Minute)
	ls.renew(Clock())
	ls.enforce(job)
	if !strings.Contains(job.blame, "lease lapsed") || job.killAt.After(time.Now()) {
		t.Errorf("it is blamed on %q, and killed in %s", job.blame, time.Until(job.killAt))
	}
}

func TestARefusalWhoseAgentHasDiedLeavesNothingBehind(t *testing.T) {
	options := Options{Dir: t.TempDir(), Ephemeral: true, EphemeralRoot: t.TempDir()}
	must(t, os.MkdirAll(options.folder().Journal(), 0o700)) // which gives it a reason to refuse
	ours, theirs, err := socketPair()
	must(t, err)
	agent, err := wireFromFile(ours)
	must(t, err)
	must(t, agent.send(options.hello()))
	must(t, agent.Close())
	exited, err := startProcess(options, &syscall.SysProcAttr{}, theirs)
	must(t, err)
	<-exited
	if printed, err := os.ReadFile(options.folder().Stderr()); err != nil || len(printed) > 0 {
		t.Errorf("the supervisor printed %q, %v", printed, err)
	}
	if _, err := os.Stat(options.EphemeralRoot); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the temporary folder is still there: %v", err)
	}
}
