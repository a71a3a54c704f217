// Package sim runs the real scheduler, FSM and state with a fake clock and fake nodes, and checks the invariants
// after every plan.
package sim

import (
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

// Namespace is where a world's workflows live unless they say otherwise.
const Namespace = "default"

// World is a cluster without its network, disks and processes.
type World struct {
	Now structs.Time
	// PlanRows bounds the plans.
	PlanRows int
	// Retention bounds the finished workflows and the archive.
	Retention structs.Retention
	// Unchecked skips the invariants, which read the whole state.
	Unchecked bool
	// AfterPlan, if set, sees each committed plan.
	AfterPlan func(*structs.Plan) error

	store     *state.Store
	fsm       *fsm.FSM
	scheduler *scheduler.Scheduler
	passes    uint64
	wakeAt    structs.Time
}

// NewWorld returns an empty cluster.
func NewWorld() *World {
	w := &World{
		Now: structs.TimeOf(time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)), PlanRows: limits.PlanRows, Retention: structs.DefaultRetention(),
		store: state.NewStore(),
	}
	w.fsm = fsm.New(w.store, nil)
	w.NewLeader()
	return w
}

// View is the current state.
func (w *World) View() *state.View { return w.store.View() }

// NewLeader throws away all that the scheduler keeps in memory.
func (w *World) NewLeader() { w.scheduler = scheduler.New() }

// Restore replaces the state by a snapshot of itself, and checks that nothing is lost.
func (w *World) Restore() error {
	before, err := fsm.Digest(w.View())
	if err != nil {
		return err
	}
	snapshots := raft.NewInmemSnapshotStore()
	sink, err := snapshots.Create(raft.SnapshotVersionMax, 1, 1, raft.Configuration{}, 1, nil)
	if err != nil {
		return err
	}
	capture, err := w.fsm.Snapshot()
	if err == nil {
		err = capture.Persist(sink)
	}
	if err != nil {
		return err
	}
	_, content, err := snapshots.Open(sink.ID())
	if err == nil {
		err = w.fsm.Restore(content)
	}
	if after, _ := fsm.Digest(w.View()); err == nil && after != before {
		err = errors.New("the restored state differs from the snapshot's")
	}
	return err
}

// Pass runs one pass and commits its plan.
func (w *World) Pass(writes []msg.Write) (scheduler.Result, error) {
	result := w.decide(writes)
	w.wakeAt = result.WakeAt
	if err := w.commit(result.Plan); err != nil {
		return result, err
	}
	if len(result.Faults) > 0 {
		return result, &FaultError{result.Faults[0]}
	}
	return result, nil
}

// Depose has the leader make a plan and lose its place before committing it, and checks that the state is untouched.
func (w *World) Depose(writes []msg.Write) error {
	before, err := fsm.Digest(w.View())
	if err != nil {
		return err
	}
	w.decide(writes)
	w.NewLeader()
	after, err := fsm.Digest(w.View())
	if err == nil && after != before {
		err = errors.New("a pass changed a stored row in place")
	}
	return err
}

func (w *World) decide(writes []msg.Write) scheduler.Result {
	w.passes++
	w.scheduler.PlanRows, w.scheduler.Retention = w.PlanRows, w.Retention
	return w.scheduler.Pass(w.View(), writes, w.Now, w.passes)
}

// FaultError is a panic that the scheduler contained.
type FaultError struct{ scheduler.Fault }

func (e *FaultError) Error() string { return e.Message + "\n" + e.Stack }

func (w *World) commit(plan *structs.Plan) error {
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
	return w.commit(draft.Plan())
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

// WakeAt is the earliest timer as of the last pass, or zero.
func (w *World) WakeAt() structs.Time { return w.wakeAt }

// Allocations lists the live allocations of all nodes.
func (w *World) Allocations() []*structs.Allocation {
	return slices.Collect(state.All[*structs.Allocation](w.View().Reader))
}

// Load turns a file into the events that submitting it to an empty cluster would cause.
func Load(file []byte) ([]msg.Event, error) { return NewWorld().Load(file) }

// Load turns a file into the events that submitting it would cause. Its workflows see the templates that are stored by now.
func (w *World) Load(file []byte) ([]msg.Event, error) {
	bundle := manifest.Load([]manifest.Source{{Name: "file", Data: file}}, manifest.Options{Purpose: manifest.Run})
	if faults := bundle.Errors(); len(faults) > 0 {
		return nil, fmt.Errorf("%v", faults)
	}
	namespace := func(named string) string {
		if named == "" {
			return Namespace
		}
		return named
	}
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
		events = append(events, applying(spec.KindWorkflowTemplate, namespace(t.Metadata.Namespace), t.Metadata.Name, &t.Spec))
	}
	for _, c := range bundle.PersistentVolumeClaims {
		events = append(events, applying(spec.KindPersistentVolumeClaim, namespace(c.Metadata.Namespace), c.Metadata.Name, &c.Spec))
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

func applying[S any](kind, namespace, name string, source *S) msg.Event {
	text, _ := json.Marshal(source) // it came from JSON
	return msg.ApplyEvent{Objects: []*structs.Object{{Kind: kind, Namespace: namespace, Name: name, JSON: text}}}
}

// Able is the abilities of a node that takes any task.
const Able = structs.HostPrograms | structs.Images | structs.IgnoreImages | structs.Features
