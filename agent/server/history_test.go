package server_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/invariant"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// finishLarge runs a workflow that is too large to stay in memory, and waits until some of it is on disk.
func finishLarge(c *servertest.Cluster, name string) {
	const steps = 5000
	c.Submit(fmt.Sprintf(`{metadata: {name: %s}, spec: {entrypoint: a, templates: [
		{name: a, steps: [[{name: s, template: b, withSequence: {count: %d}}]]}, {name: b, suspend: {duration: "0"}}]}}`, name, steps))
	until(c.T.(*testing.T), name+" has left the memory", func() bool {
		return c.View().WorkflowByName(servertest.Ref(name)).Phase.Finished() && c.StepsInMemory() < steps/2
	})
}

func digestOf(t *testing.T, c *servertest.Cluster) string {
	t.Helper()
	if report := invariant.Check(c.View()); len(report.Breaches) > 0 {
		t.Fatal(report.Breaches)
	}
	digest, err := fsm.Digest(c.View())
	must(t, err)
	return digest
}

func TestACrashBetweenTheHistoryAndTheLogLosesAndDoublesNothing(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	c := startIn(t, dir)
	finishLarge(c, "before")
	finishLarge(c, "deleted")
	compact(c)
	finishLarge(c, "after")
	c.Delete("deleted")
	c.Collect()
	until(t, "the deletion is over", func() bool { return invariant.Check(c.View()).Workflows == 2 })
	want := digestOf(t, c)
	must(t, c.Shutdown())
	// A crash leaves the working store behind, at any stage.
	must(t, os.MkdirAll(filepath.Join(dir, "history", "1"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "history", "1", "000009.sst"), []byte("half a table"), 0o600))

	if got := digestOf(t, startIn(t, dir)); got != want {
		t.Error("the state differs after the restart")
	}
}

func TestASnapshotWithoutItsWholeHistoryIsRefused(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for pattern, damage := range map[string]func(string) error{
		"history":             os.RemoveAll,
		"history/*.sst":       os.Remove,
		"history/marker.man*": os.Remove,
		"history/MANIFEST-*":  func(path string) error { return os.Truncate(path, 70) },
	} {
		dir := t.TempDir()
		c := startIn(t, dir)
		c.Submit(servertest.FanOut("name: w", 1))
		compact(c)
		must(t, c.Shutdown())
		paths, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", pattern))
		must(t, damage(paths[0]))
		expectRefusal(t, dir, "is damaged")
	}
}

func TestANewServerReceivesTheHistory(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	keys, err := certs.Load(newTLSFolder(t), true)
	must(t, err)
	config := memberConfig(t, "old", 1)
	config.Keys = keys
	old := launch(t, config)
	leaderOf(t, []*member{old})
	finishLarge(old.Cluster, "large")
	compact(old.Cluster)
	if first, _ := old.FirstEntry(); first <= 1 {
		t.Fatal("the log alone would bring the new server up to date")
	}

	config = memberConfig(t, "new", 0, old)
	config.Keys = keys
	joined := launch(t, config)
	same := func() bool { return digestOf(t, joined.Cluster) == digestOf(t, old.Cluster) }
	until(t, "the new server has the state", same)
	must(t, joined.Shutdown())
	if state, _ := filepath.Glob(filepath.Join(config.DataDir, "snapshots", "*", "history", "*.sst")); len(state) == 0 {
		t.Error("its snapshot has no checkpoint to restart from")
	}
	joined = launch(t, config)
	until(t, "it has the state after a restart", same)
	request := msg.WorkflowRequest{WorkflowRef: servertest.Ref("large"), Steps: true, QueryOptions: msg.QueryOptions{Stale: true}}
	if got := servertest.Call(joined.Cluster, transport.WorkflowGet, request).Workflow; len(got.Steps) < 5000 || !strings.Contains(string(got.Spec.JSON), "withSequence") {
		t.Errorf("it reads %d steps, and the spec %s", len(got.Steps), got.Spec.JSON)
	}
}

// damageAPart leaves the part of an abandoned restore in the history, and changes its bytes in the file.
func damageAPart(t *testing.T, c *servertest.Cluster, dir string) {
	draft, part := state.NewDraft(c.View()), []byte(rand.Text())
	// The padding keeps the damage out of the blocks that other reads need.
	draft.Put(&structs.BackupPart{Seq: 1, Data: make([]byte, 64<<10)}, &structs.BackupPart{Seq: 2, Data: append(make([]byte, 64<<10), part...)})
	entry, err := fsm.EncodePlan(draft.Plan(), nil)
	must(t, err)
	must(t, c.Raft().Apply(entry, 0).Error())
	compact(c)
	// The snapshot's tables are links to those in use.
	tables, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*", "history", "*.sst"))
	for _, path := range tables {
		data, err := os.ReadFile(path)
		must(t, err)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		must(t, err)
		_, err = file.Write(bytes.ReplaceAll(data, part[8:], bytes.ToLower(part[8:])))
		must(t, errors.Join(err, file.Close()))
	}
}

func expectToStopForDamage(t *testing.T, s *server.Server) {
	t.Helper()
	until(t, "the server has stopped for the damage", func() bool { return errors.Is(s.Err(), fsm.ErrCorrupt) })
	must(t, s.Shutdown())
}

// A new leader reads the disk before its first pass, to look for the parts of an abandoned restore.
func TestADamagedHistoryStopsANewLeaderWithoutAPanic(t *testing.T) {
	dir := t.TempDir()
	c := startIn(t, dir)
	c.Submit(servertest.FanOut("name: w", 1))
	damageAPart(t, c, dir)
	must(t, c.Shutdown())

	s, err := server.Start(configIn(t, dir))
	must(t, err)
	expectToStopForDamage(t, s)
}

// An expression turns any panic into its own error, which would fail a workflow on every server for the fault of one disk.
func TestAPassThatMetADamagedHistoryIsNotCommitted(t *testing.T) {
	dir := t.TempDir()
	var reading atomic.Pointer[state.View]
	c := servertest.Start(t, configIn(t, dir).WithHook(func() server.PassHook {
		return func(_ []msg.Write, _ structs.Time, pass func() scheduler.Result) scheduler.Result {
			if view := reading.Load(); view != nil {
				_ = fsm.WriteBackup(io.Discard, fsm.FormatVersion, view.Rows(), nil) // It too turns the panic into an error.
			}
			return pass()
		}
	}))
	c.Submit(servertest.FanOut("name: w", 1))
	damageAPart(t, c, dir)
	lastEntry := c.Raft().LastIndex()
	reading.Store(c.View())
	_, _ = c.Write(t.Context(), applyEvent("late")) // The server may stop before it answers.
	expectToStopForDamage(t, c.Server)
	if got := c.Raft().LastIndex(); got != lastEntry {
		t.Errorf("the log went from entry %d to %d", lastEntry, got)
	}
}

func TestASnapshotOfALargeWorkflowIsReplacedOnceThatIsOnDisk(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	c := startIn(t, dir)
	c.Submit(`{metadata: {name: w}, spec: {entrypoint: a, templates: [
		{name: a, steps: [[{name: s, template: b, withSequence: {count: 25000}}], [{name: gate, template: c}]]},
		{name: b, suspend: {duration: "0"}}, {name: c, suspend: {}}]}}`)
	until(t, "only the gate is left", func() bool {
		return state.First(state.All[*structs.Waiter](c.View().Reader)) != nil && c.StepsInMemory() > 25_004
	})
	size := func() int64 {
		paths, _ := filepath.Glob(filepath.Join(dir, "snapshots", "*[0-9]", "state.bin"))
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				return info.Size()
			}
		}
		return math.MaxInt64
	}
	compact(c)
	large := size()
	servertest.Call(c, transport.WorkflowResume, servertest.Object("w"))
	until(t, "the snapshot is smaller", func() bool { return size() < large/2 })
}
