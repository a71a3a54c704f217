package fsm

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// replica is an FSM and its store.
type replica struct {
	*FSM
	store *state.Store
}

func newReplica() replica { return newReplicaWith(nil) }

func newReplicaWith(keys encryption.Keyring) replica {
	store := state.NewStore()
	return replica{New(store, keys), store}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// entry returns the entry that makes a change to the replica's state.
func (r replica) entry(t testing.TB, change func(*state.Draft)) []byte {
	draft := state.NewDraft(r.store.View())
	draft.Put(new(*draft.Cluster()))
	change(draft)
	entry, err := EncodePlan(draft.Plan(), nil)
	must(t, err)
	return entry
}

func (r replica) apply(entry []byte) error {
	err, _ := r.Apply(&raft.Log{Index: 7, Data: entry}).(error)
	return err
}

func (r replica) put(t testing.TB, rows ...structs.Row) {
	must(t, r.apply(r.entry(t, func(d *state.Draft) {
		for _, row := range rows {
			d.Put(row)
		}
	})))
}

func (r replica) digest(t testing.TB) string {
	digest, err := Digest(r.store.View())
	must(t, err)
	return digest
}

func (r replica) snapshot(t testing.TB) []byte {
	captured, err := r.Snapshot()
	must(t, err)
	return persist(t, captured)
}

func (r replica) restore(snapshot []byte) error {
	return r.Restore(io.NopCloser(bytes.NewReader(snapshot)))
}

type sink struct {
	raft.DiscardSnapshotSink
	bytes.Buffer
}

func (s *sink) Write(data []byte) (int, error) { return s.Buffer.Write(data) }

func persist(t testing.TB, captured raft.FSMSnapshot) []byte {
	var s sink
	must(t, captured.Persist(&s))
	return s.Bytes()
}

func configMap(name, value string) *structs.ConfigMap {
	return &structs.ConfigMap{Namespace: "default", Name: name, Data: map[string]string{"key": value}}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestStalePlanIsAnOrdinaryAnswer(t *testing.T) {
	r := newReplica()
	stale := r.entry(t, func(d *state.Draft) { d.Put(configMap("deposed", "")) })
	r.put(t, configMap("a", ""))
	before := r.digest(t)

	if err := r.apply(stale); !errors.Is(err, state.ErrStalePlan) {
		t.Fatalf("a stale plan gave %v", err)
	}
	if r.digest(t) != before || r.Err() != nil {
		t.Fatalf("a stale plan changed the state, or halted the FSM: %v", r.Err())
	}
	r.put(t, configMap("b", ""))
}

func TestUnreadableEntryHaltsTheReplica(t *testing.T) {
	r := newReplica()
	good := r.entry(t, func(d *state.Draft) { d.Put(configMap("a", "")) })
	before := r.digest(t)

	err := r.apply(addEnvelope(FormatVersion+1, nil))
	if !errors.Is(err, ErrNewerFormat) || !strings.Contains(err.Error(), "entry 7") || !closed(r.Halted()) {
		t.Fatalf("got %v; halted: %v", err, closed(r.Halted()))
	}
	if err := r.apply(good); !errors.Is(err, ErrNewerFormat) || r.digest(t) != before {
		t.Errorf("the next entry was applied: %v", err)
	}
	// A snapshot would let Raft drop the entry that was never applied.
	if _, err := r.Snapshot(); err == nil {
		t.Error("a halted replica gave a snapshot")
	}
}

func TestSnapshotMidwayEqualsReplay(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		whole, restored := newReplica(), newReplica()
		for range 20 {
			text := strings.Repeat("x", random.IntN(3))
			rows := []structs.Row{configMap(strconv.Itoa(random.IntN(3)), text), &structs.Step{Workflow: 1, Seq: structs.Seq(253 + random.IntN(6)), Message: text}}
			entry := whole.entry(t, func(d *state.Draft) {
				for _, row := range rows {
					d.Put(row)
					if random.IntN(3) == 0 {
						d.Delete(row)
					}
				}
			})
			must(t, whole.apply(entry))
			must(t, restored.apply(entry))
			if random.IntN(2) == 0 {
				snapshot := restored.snapshot(t)
				restored = newReplica()
				must(t, restored.restore(snapshot))
			}
			if whole.digest(t) != restored.digest(t) {
				t.Fatalf("with seed %d, the replicas differ", seed)
			}
		}
	}
}

func TestDigestTellsStatesApart(t *testing.T) {
	a, b := newReplica(), newReplica()
	a.put(t, configMap("x", "1"))
	b.put(t, configMap("x", "2"))
	if a.digest(t) == b.digest(t) {
		t.Error("different states have one digest")
	}
}

func TestSnapshotIsOfTheInstantItWasTaken(t *testing.T) {
	r := newReplica()
	r.put(t, configMap("early", ""))
	want := r.digest(t)
	captured, err := r.Snapshot()
	must(t, err)
	r.put(t, configMap("late", ""))

	must(t, r.restore(persist(t, captured)))
	if r.digest(t) != want {
		t.Error("the snapshot holds a later write")
	}
}

func TestSnapshotFallsDueWhenTheLogOutgrowsTheLast(t *testing.T) {
	r := newReplica()
	const each = minLogBytes / 4
	plansUntilDue := func(name func(int) string) int {
		for n := 1; ; n++ {
			r.put(t, configMap(name(n), strings.Repeat("x", each)))
			if closed(r.SnapshotDue()) {
				return n
			}
		}
	}
	if n := plansUntilDue(func(n int) string { return strings.Repeat("a", n) }); n != 4 {
		t.Fatalf("due after %d plans, want 4", n)
	}
	for i := range 4 {
		_, err := r.Snapshot() // It is never written.
		must(t, err)
		if n := plansUntilDue(func(int) string { return strings.Repeat("b", i+1) }); n != 1 || !r.OwesSnapshot() {
			t.Fatalf("after a snapshot that failed, due after %d plans", n)
		}
	}
	r.snapshot(t)
	if r.OwesSnapshot() {
		t.Error("a snapshot is owed right after one")
	}
	if n := plansUntilDue(func(int) string { return "a" }); n != 8 {
		t.Errorf("with a snapshot of 8 plans' size, due after %d plans", n)
	}
}

func TestHistory(t *testing.T) {
	r := newReplica()
	step := func(workflow structs.WorkflowID, seq structs.Seq) structs.Row {
		return &structs.Step{Workflow: workflow, Seq: seq}
	}
	expect := func(after, upTo structs.Index, known bool, want ...structs.Seq) {
		t.Helper()
		if got, ok := r.Changes().Changed(1, after, upTo); ok != known || !slices.Equal(got, want) {
			t.Errorf("after %d up to %d: got %v, %v; want %v, %v", after, upTo, got, ok, want, known)
		}
	}
	passed := r.Changes().Passed(1)
	if closed(passed) {
		t.Error("index 1 has passed before any plan")
	}
	r.put(t, step(1, 5), step(2, 6))
	r.put(t, step(1, 5), step(1, 3))
	r.put(t, step(1, 9))
	if !closed(passed) || !closed(r.Changes().Passed(3)) || closed(r.Changes().Passed(4)) {
		t.Error("Passed does not follow the plans")
	}
	expect(1, 4, true, 3, 5, 9)
	expect(1, 2, true, 5)
	expect(3, 4, true, 9)
	expect(4, 2, true)

	must(t, r.restore(r.snapshot(t)))
	expect(3, 4, false)
	expect(4, 4, true)
}

func TestHistorySaysWhatItHasForgotten(t *testing.T) {
	h := newChanges(1)
	// Three changes a plan, so that the cut falls inside one.
	const plans = keptChanges
	for follows := structs.Index(1); follows <= plans; follows++ {
		plan := &structs.Plan{Follows: follows}
		for i := range structs.Seq(3) {
			plan.Puts = append(plan.Puts, &structs.Step{Workflow: 1, Seq: 3*structs.Seq(follows) + i})
		}
		must(t, h.record(plan, func(*structs.Plan) error { return nil }))
	}
	if _, known := h.Changed(1, h.floor-1, plans+1); known || len(h.steps) > 2*keptChanges {
		t.Errorf("it holds %d changes; knows before its floor: %v", len(h.steps), known)
	}
	if got, _ := h.Changed(1, h.floor, plans+1); len(got) != 3*int(plans+1-h.floor) {
		t.Errorf("%d changes since %d", len(got), h.floor)
	}
}
