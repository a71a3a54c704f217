package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/internal/journal"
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

func TestARefusalWhoseAgentHasDiedLeavesNothingBehind(t *testing.T) {
	options := Options{Dir: t.TempDir(), Ephemeral: true, EphemeralRoot: t.TempDir()}
	must(t, os.MkdirAll(options.folder().Journal(), 0o700)) // which gives it a reason to refuse
	agent, theirs, err := socket.Pair()
	must(t, err)
	must(t, agent.Send(&options.Hello))
	must(t, agent.Close())
	exited, err := startProcess(options, (*exec.Cmd).Start, theirs)
	must(t, err)
	<-exited
	if printed, err := os.ReadFile(options.folder().Stderr()); err != nil || len(printed) > 0 {
		t.Errorf("the supervisor printed %q, %v", printed, err)
	}
	if _, err := os.Stat(options.EphemeralRoot); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the temporary folder is still there: %v", err)
	}
}

func TestANewerJournalIsRefusedAndLeftAlone(t *testing.T) {
	dir := datadir.Slot{Root: t.TempDir()}
	j, err := journal.Create(dir.Journal(), false, [][]byte{[]byte("\x81\xa6Format\x63")})
	must(t, errors.Join(err, j.Close()))
	before, err := os.ReadFile(dir.Journal())
	must(t, err)
	_, err = Connect(Options{Dir: dir.Root, Hello: proto.Hello{Drivers: []string{"raw_exec"}}})
	if got := fmt.Sprint(err); !strings.HasPrefix(got, dir.Journal()+": a newer Weir wrote this data folder, in format 99") {
		t.Errorf("got %q", got)
	}
	if after, _ := os.ReadFile(dir.Journal()); string(after) != string(before) {
		t.Error("the journal was changed")
	}
}

func TestAListedAllocationIsKnownOnlyForAMoment(t *testing.T) {
	for age, want := range map[time.Duration]bool{-time.Hour: true, justListed: false} {
		s := &supervisor{listed: []ledger.Note{{ID: 1}}, listedAt: time.Now().Add(-age)}
		if got := s.wasJustListed(1); got != want {
			t.Errorf("after %v: got %t", age, got)
		}
	}
}
