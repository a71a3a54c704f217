package scheduler

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// txn is one transaction on one workflow: a change, and all that follows from it in that workflow.
// It works on copies of the header and of the steps that it edits, and finds out at its end which of them changed.
type txn struct {
	*pass
	header *structs.Workflow
	edited map[structs.Seq]editedStep
	// pending holds the steps to visit, in ascending order. The highest goes first, so children go before their parents.
	pending   []structs.Seq
	evaluator *eval.Context
	// notifying is set while a DAG task's dependents are being considered.
	notifying bool
	// orphaned lists, by node, the finished allocations whose steps have been removed.
	orphaned map[structs.NodeID][]structs.AllocationID
}

// editedStep has no before if the step is new, and no after if it was removed.
type editedStep struct{ before, after *structs.Step }

// transact runs change on a workflow, and reports whether it took effect. If it panics, it is rolled back and the
// workflow is set to end as Error. change then runs once more, since an event such as a task's end must not be lost.
func (p *pass) transact(id structs.WorkflowID, change func(*txn)) bool {
	fault := p.tryTransaction(id, change)
	if fault == "" {
		return true
	}
	again := p.tryTransaction(id, func(tx *txn) {
		tx.endForFault(fault)
		change(tx)
	})
	return again == ""
}

// serveWaiter runs change on the step at the head of a queue, and reports whether it took effect.
// If not, it drops the waiter, since a workflow that cannot even be ended must not block the queue.
func (p *pass) serveWaiter(waiter *structs.Waiter, change func(*txn, *structs.Step)) bool {
	ok := p.transact(waiter.Workflow, func(tx *txn) { change(tx, tx.edit(waiter.Step)) })
	if !ok {
		p.Draft.Delete(waiter)
		p.nodeQueues.Touch(waiter.Queue)
	}
	return ok
}

// tryTransaction makes one try, and returns the message of its panic, if any.
func (p *pass) tryTransaction(id structs.WorkflowID, change func(*txn)) (problem string) {
	before := p.Draft.Workflow(id)
	fault := p.attempt(func() { p.runTransaction(before, change) })
	if fault == nil {
		return ""
	}
	delete(p.memos, id)
	named := cmp.Or(before, &structs.Workflow{Name: "unknown"})
	return p.record(fault, "workflow "+named.Namespace+"/"+named.Name, "this workflow")
}

func (p *pass) runTransaction(before *structs.Workflow, change func(*txn)) {
	tx := &txn{pass: p, header: new(*before), edited: map[structs.Seq]editedStep{}}
	p.Draft.Put(tx.header)
	var labels map[string]string
	if before.Phase.Finished() {
		labels = p.Draft.Spec(before.ID).Labels
	} else {
		tx.header.StartedAt = min(before.StartedAt, p.Now) // The clock may have been set back.
	}
	if !before.Indexed {
		tx.migrateHeader()
	}
	change(tx)
	tx.enforceByteLimit()
	tx.visitPending()
	tx.cleanUpOrphaned()
	tx.commit(before, labels)
}

// ignoresSpec reports whether the workflow is being ended after a panic or a deletion. Its spec must then not be evaluated.
func (tx *txn) ignoresSpec() bool { return tx.header.Fault != "" || tx.header.Deleting }

// visitPending visits steps until none is left or the plan is full. Those that are left get cursors.
func (tx *txn) visitPending() {
	for len(tx.pending) > 0 && !tx.Spent() {
		seq := tx.pending[len(tx.pending)-1]
		tx.pending = tx.pending[:len(tx.pending)-1]
		if s := tx.edit(seq); s != nil {
			tx.visit(s)
		}
	}
	for _, seq := range tx.pending {
		tx.Draft.Put(&structs.Cursor{Workflow: tx.header.ID, Step: seq})
	}
}

// commit puts back the rows that did not change after all, and updates the timers and counts that follow from the others.
func (tx *txn) commit(oldHeader *structs.Workflow, oldLabels map[string]string) {
	for seq, s := range tx.edited {
		before, after := cmp.Or(s.before, &noStep), cmp.Or(s.after, &noStep)
		if s.after != nil && reflect.DeepEqual(s.before, s.after) {
			tx.Draft.Put(before)
		} else if s.after != nil {
			tx.Draft.Put(after)
		}
		tx.header.Bytes += countedBytes(after) - countedBytes(before)
		tx.header.LogTailBytes += after.LogTail.Bytes() - before.LogTail.Bytes()
		if old, at := before.WakeAt(), after.WakeAt(); old != at {
			tx.Draft.Delete(&structs.Timer{At: old, Workflow: tx.header.ID, Step: seq})
			if at != 0 {
				tx.Draft.Put(&structs.Timer{At: at, Workflow: tx.header.ID, Step: seq, Set: tx.Now})
			}
		}
	}
	switch {
	case !tx.Draft.Has(oldHeader):
		tx.account(oldHeader, nil, oldLabels)
	case *oldHeader == *tx.header:
		tx.Draft.Put(oldHeader)
	default:
		tx.account(oldHeader, tx.header, oldLabels)
	}
	if tx.header.Phase.Finished() {
		delete(tx.memos, tx.header.ID)
	}
}

// noStep stands for a step that does not exist. It has no timer, and counts for no bytes.
var noStep structs.Step

// countedBytes is a step's size in whole KiB, so that an ordinary step adds nothing and leaves the header alone.
func countedBytes(s *structs.Step) int { return state.Weight(s) >> 10 << 10 }

// Spent reports whether the plan is full, counting the cursors that the pending steps would need. A step's loop then stops,
// and calls visitLater. Functions that "report whether that is done" return false in that case.
func (tx *txn) Spent() bool { return tx.SpentWith(len(tx.pending)) }

// visitLater schedules a visit of a step: in this plan if there is room, and otherwise in a later one.
// A step that already has a cursor waits for its turn, or each small event would fill a plan with that step's backlog.
func (tx *txn) visitLater(seq structs.Seq) {
	at, found := slices.BinarySearch(tx.pending, seq)
	if !found && !tx.Draft.Has(&structs.Cursor{Workflow: tx.header.ID, Step: seq}) {
		tx.pending = slices.Insert(tx.pending, at, seq)
	}
}

// read returns a step, or nil. The caller must not change it, nor keep it past a call that may edit it.
func (tx *txn) read(seq structs.Seq) *structs.Step {
	if s, ok := tx.edited[seq]; ok {
		return s.after
	}
	tx.Work += planning.ReadWork
	return tx.Draft.Step(tx.header.ID, seq)
}

// readFrom returns the first step whose number is at least seq, or nil.
func (tx *txn) readFrom(seq structs.Seq) *structs.Step {
	return state.First(tx.Draft.Steps(tx.header.ID, seq))
}

// edit returns the transaction's own copy of a step, or nil.
// The copy is shallow: replace its slices and pointers, and never write through them.
func (tx *txn) edit(seq structs.Seq) *structs.Step {
	if s, ok := tx.edited[seq]; ok {
		return s.after
	}
	before := tx.read(seq)
	if before == nil {
		return nil
	}
	s := new(*before)
	tx.adjust(s)
	tx.edited[seq] = editedStep{before, s}
	tx.Draft.Put(s)
	return s
}

// top edits the hidden step that stands for the workflow.
func (tx *txn) top() *structs.Step { return tx.edit(structs.TopSeq) }

func (tx *txn) add(s *structs.Step) {
	s.Workflow = tx.header.ID
	tx.edited[s.Seq] = editedStep{tx.edited[s.Seq].before, s}
	tx.Draft.Put(s)
	tx.header.Steps++
}

// remove deletes a step that holds nothing, and has its node clean up after it.
func (tx *txn) remove(s *structs.Step) {
	if edited, ok := tx.edited[s.Seq]; ok {
		tx.edited[s.Seq] = editedStep{before: edited.before}
	} else {
		tx.header.LogTailBytes -= s.LogTail.Bytes() // commit counts only the steps that were edited.
	}
	tx.Draft.Delete(s)
	tx.header.Steps--
	if s.Allocation != 0 {
		if tx.orphaned == nil {
			tx.orphaned = map[structs.NodeID][]structs.AllocationID{}
		}
		tx.orphaned[s.Node] = append(tx.orphaned[s.Node], s.Allocation)
	}
}

// reserveSeqs returns the first of n new sequence numbers.
func (tx *txn) reserveSeqs(n int) structs.Seq {
	first := tx.header.LastSeq + 1
	tx.header.LastSeq += structs.Seq(n)
	return first
}

// eval returns the workflow's evaluator. It compiles the spec if this leader has not done so yet.
func (tx *txn) eval() *eval.Context {
	if tx.evaluator != nil {
		return tx.evaluator
	}
	memo := tx.memos[tx.header.ID]
	if memo == nil {
		compiled, err := program.Load(tx.Draft.Spec(tx.header.ID).Source())
		if err != nil {
			panic(err) // It compiled when it was submitted.
		}
		memo = &eval.Memo{Program: compiled}
		tx.memos[tx.header.ID] = memo
	}
	tx.evaluator = &eval.Context{Draft: tx.Draft, Header: tx.header, Now: tx.Now, Lang: tx.Lang, Memo: memo, Work: &tx.Work, Stubs: tx.Local != nil}
	return tx.evaluator
}
