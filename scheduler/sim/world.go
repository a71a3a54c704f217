// Package sim runs the real scheduler, FSM and state store on a fake clock, and checks the invariants after every plan. Start
// with World, which the scheduler's own tests drive by hand. The package runner drives it at random.
package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/invariant"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Namespace is the namespace of every object that does not name one.
const Namespace = "default"

// World is a cluster without its network, disks and processes.
type World struct {
	Now structs.Time
	// PlanRows bounds the rows that one plan changes.
	PlanRows int
	// Retention bounds the finished workflows and the archive.
	Retention structs.Retention
	// CacheBytes bounds the memoization caches of each namespace.
	CacheBytes int
	// Unchecked skips the invariants, which are slow because they read the whole state.
	Unchecked bool
	// AfterPlan, if set, is called with each committed plan.
	AfterPlan func(*structs.Plan) error

	store     *state.Store
	fsm       *fsm.FSM
	scheduler *scheduler.Scheduler
	passes    uint64
	wakeAt    structs.Time
	// jumped is how far the clock has been set forward since the last pass that was committed.
	jumped time.Duration
}

// NewWorld returns an empty cluster.
func NewWorld() *World {
	w := &World{
		Now: structs.TimeOf(time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)), PlanRows: limits.PlanRows, Retention: structs.DefaultRetention(),
		CacheBytes: limits.CacheBytes.Max, store: state.NewStore(),
	}
	// A real cluster gets its format from its first leader.
	_ = w.store.Restore(func(put func(structs.Row)) error {
		put(&structs.Cluster{Index: structs.FirstIndex, Format: fsm.FormatVersion})
		return nil
	})
	w.fsm = fsm.New(w.store, nil)
	w.NewLeader()
	return w
}

func (w *World) View() *state.View { return w.store.View() }

// SetClock steps the clock, with no time passing. A change of Now stands for time that has passed, or a step that nobody saw.
func (w *World) SetClock(by time.Duration) { w.Now, w.jumped = w.Now.Add(by), w.jumped+by }

// NewLeader discards everything that the scheduler keeps in memory, as a change of leader does.
func (w *World) NewLeader() { w.scheduler = scheduler.New() }

// Restore takes a snapshot and restores it, and checks that the state is the same afterwards.
func (w *World) Restore() error {
	return w.checkUnchanged("the restored state differs from the snapshot's", func() error {
		snapshots := raft.NewInmemSnapshotStore()
		created, err := snapshots.Create(raft.SnapshotVersionMax, 1, 1, raft.Configuration{}, 1, nil)
		if err != nil {
			return err
		}
		snapshot, err := w.fsm.Snapshot()
		if err != nil {
			return err
		}
		sink := &checkpointSink{SnapshotSink: created}
		if err := snapshot.Persist(sink); err != nil {
			return err
		}
		_, content, err := snapshots.Open(sink.ID())
		if err != nil {
			return err
		}
		return w.fsm.Restore(checkpointSource{content, sink.checkpoint})
	})
}

// Pass runs one pass and commits its plan.
func (w *World) Pass(writes []msg.Write) (scheduler.Result, error) {
	result := w.decide(writes)
	w.wakeAt, w.jumped = result.WakeAt, 0
	if err := w.Commit(result.Plan); err != nil {
		return result, err
	}
	if len(result.Faults) > 0 {
		return result, &FaultError{result.Faults[0]}
	}
	return result, nil
}

// Depose has the leader make a plan and lose its leadership before it commits. The state must be untouched.
func (w *World) Depose(writes []msg.Write) error {
	return w.checkUnchanged("a pass changed a stored row in place", func() error {
		w.decide(writes)
		w.NewLeader()
		return nil
	})
}

// checkUnchanged runs action, and returns problem as an error if the state's digest differs afterwards.
func (w *World) checkUnchanged(problem string, action func() error) error {
	before, err := fsm.Digest(w.View())
	if err != nil {
		return err
	}
	if err := action(); err != nil {
		return err
	}
	if after, _ := fsm.Digest(w.View()); after != before {
		return errors.New(problem)
	}
	return nil
}

func (w *World) decide(writes []msg.Write) scheduler.Result {
	w.passes++
	w.scheduler.PlanRows, w.scheduler.Retention, w.scheduler.CacheBytes = w.PlanRows, w.Retention, w.CacheBytes
	return w.scheduler.Pass(w.View(), writes, scheduler.Clock{Now: w.Now, Expected: w.Now.Add(-w.jumped)}, w.passes)
}

// FaultError is a panic that the scheduler recovered from.
type FaultError struct{ scheduler.Fault }

func (e *FaultError) Error() string { return e.Message + "\n" + e.Stack }

// Commit applies a plan, which may be nil, and checks the state.
func (w *World) Commit(plan *structs.Plan) error {
	if plan == nil {
		return nil
	}
	entry, err := fsm.EncodePlan(plan, nil)
	if err != nil {
		return err
	}
	if err, failed := w.fsm.Apply(&raft.Log{Data: entry}).(error); failed {
		return err
	}
	if !w.Unchecked {
		if report := invariant.Check(w.View()); len(report.Breaches) > 0 {
			return fmt.Errorf("after plan %d: %s", plan.Index(), strings.Join(report.Breaches, "; "))
		}
	}
	if w.AfterPlan != nil {
		return w.AfterPlan(plan)
	}
	return nil
}

// Edit commits changes that the scheduler did not make.
func (w *World) Edit(puts, deletes []structs.Row) error {
	draft := state.NewDraft(w.View())
	for _, row := range deletes {
		draft.Delete(row)
	}
	for _, row := range puts {
		draft.Put(row)
	}
	return w.Commit(draft.Plan())
}

// Do applies events, and runs passes until the scheduler has nothing more to do.
func (w *World) Do(events ...msg.Event) ([]msg.Outcome, error) {
	writes := make([]msg.Write, len(events))
	for i, event := range events {
		writes[i].Event = event
	}
	var outcomes []msg.Outcome
	for {
		result, err := w.Pass(writes[len(outcomes):])
		outcomes = append(outcomes, result.Outcomes...)
		if err != nil || !result.More {
			return outcomes, err
		}
	}
}

// WakeAt returns the time of the earliest timer as of the last pass, or zero if there is none.
func (w *World) WakeAt() structs.Time { return w.wakeAt }

// Allocations lists the live allocations of all nodes, as those get them.
func (w *World) Allocations() []*structs.Allocation {
	view := w.View()
	feed := msg.FeedReply{Allocations: slices.Collect(state.All[*structs.Allocation](view.Reader)), Values: map[string]string{}}
	for _, a := range feed.Allocations {
		view.AddCutValues(feed.Values, a)
	}
	feed.Join()
	return feed.Allocations
}

// Load turns a file into the events that submitting it to an empty cluster would cause.
func Load(file []byte) ([]msg.Event, error) { return NewWorld().Load(file) }

// Load turns a file into the events that submitting it would cause. Its workflows can use the templates that are already stored.
func (w *World) Load(file []byte) ([]msg.Event, error) {
	bundle := manifest.Load([]manifest.Source{{Name: "file", Data: file}}, manifest.Options{Purpose: manifest.Run})
	if faults := bundle.Errors(); len(faults) > 0 {
		return nil, fmt.Errorf("%v", faults)
	}
	namespace := func(named string) string { return cmp.Or(named, Namespace) }
	var events []msg.Event
	for _, c := range bundle.ConfigMaps {
		row := &structs.ConfigMap{Namespace: namespace(c.Metadata.Namespace), Name: c.Metadata.Name, Labels: c.Metadata.Labels, Annotations: c.Metadata.Annotations, Data: c.Data}
		events = append(events, msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{row}})
	}
	for _, s := range bundle.Secrets {
		row := &structs.Secret{Namespace: namespace(s.Metadata.Namespace), Name: s.Metadata.Name, Labels: s.Metadata.Labels, Type: s.Type, Data: s.Values()}
		events = append(events, msg.ApplyEvent{Secrets: []*structs.Secret{row}})
	}
	for _, t := range bundle.WorkflowTemplates {
		events = append(events, applyEvent(spec.KindWorkflowTemplate, namespace(t.Metadata.Namespace), t.Metadata.Name, &t.Spec))
	}
	for _, c := range bundle.PersistentVolumeClaims {
		events = append(events, applyEvent(spec.KindPersistentVolumeClaim, namespace(c.Metadata.Namespace), c.Metadata.Name, &c.Spec))
	}
	for _, workflow := range bundle.Workflows {
		event, err := library.Library{State: w.View().Reader, Namespace: namespace(workflow.Metadata.Namespace)}.Submission(workflow.Metadata, &workflow.Spec)
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

// applyEvent returns the event that stores an object with the given spec.
func applyEvent[S any](kind, namespace, name string, source *S) msg.Event {
	text, _ := json.Marshal(source) // it came from JSON
	return msg.ApplyEvent{Objects: []*structs.Object{{Kind: kind, Namespace: namespace, Name: name, JSON: text}}}
}

// Able is the set of abilities that lets a node take any task.
const Able = structs.HostPrograms | structs.Images | structs.IgnoreImages | structs.Features
