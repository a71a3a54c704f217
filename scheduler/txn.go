package scheduler

import (
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// txn is one change to one workflow, and all that follows from it there. It works on copies of the header
// and of the steps that it touches, and finds out by itself which of them changed.
type txn struct {
	*pass
	header  *structs.Workflow
	working map[structs.Seq]workingStep
	// todo holds the steps to visit, ascending. The highest goes first, so news travels bottom-up.
	todo    []structs.Seq
	context *eval.Context
	// notifying is set while a DAG task's dependents are being considered.
	notifying bool
	// litter is the finished allocations whose steps it has removed, by node.
	litter map[structs.NodeID][]structs.AllocationID
}

type workingStep struct{ before, now *structs.Step }

// transact runs do on a workflow. If that panics, its changes are taken back and the workflow ends as Error;
// do then runs once more, since an event such as a task's end must not be lost. It reports whether do took effect.
func (p *pass) transact(id structs.WorkflowID, do func(*txn)) bool {
	fault := p.try(id, do)
	return fault == "" || p.try(id, func(tx *txn) {
		tx.markFaulted(fault)
		do(tx)
	}) == ""
}

func (p *pass) try(id structs.WorkflowID, do func(*txn)) (fault string) {
	mark, before, waits := p.Draft.Mark(), p.Draft.Workflow(id), p.result.Waits
	defer func() {
		if cause := recover(); cause != nil {
			p.Draft.Rollback(mark)
			p.result.Waits = waits
			delete(p.memos, id)
			fault = fmt.Sprintf("the scheduler failed on this workflow: %v", cause)
			p.result.Faults = append(p.result.Faults, Fault{before.Namespace + "/" + before.Name, fault, string(debug.Stack())})
		}
	}()
	tx := &txn{pass: p, header: new(*before), working: map[structs.Seq]workingStep{}}
	p.Draft.Put(tx.header)
	do(tx)
	tx.checkBytes()
	tx.drain()
	tx.orderCleanup()
	tx.save(before)
	return ""
}

// drain visits steps until none is left or the plan is full. Those left get cursors.
func (tx *txn) drain() {
	for len(tx.todo) > 0 && !tx.Spent() {
		seq := tx.todo[len(tx.todo)-1]
		tx.todo = tx.todo[:len(tx.todo)-1]
		if s := tx.edit(seq); s != nil {
			tx.visit(s)
		}
	}
	for _, seq := range tx.todo {
		tx.Draft.Put(&structs.Cursor{Workflow: tx.header.ID, Step: seq})
	}
}

// save puts back the rows that did not change after all, and makes the rows that follow from them agree.
func (tx *txn) save(header *structs.Workflow) {
	for seq, w := range tx.working {
		switch {
		case w.now == nil:
		case reflect.DeepEqual(w.before, w.now):
			tx.Draft.Put(w.before)
		default:
			tx.Draft.Put(w.now)
		}
		if !tx.header.Archived {
			tx.header.Bytes += bulk(w.now) - bulk(w.before)
		}
		if was, is := wakeAt(w.before), wakeAt(w.now); was != is {
			tx.Draft.Delete(&structs.Timer{At: was, Workflow: header.ID, Step: seq})
			if is != 0 {
				tx.Draft.Put(&structs.Timer{At: is, Workflow: header.ID, Step: seq})
			}
		}
	}
	switch {
	case !tx.Draft.Has(header):
		tx.account(header, nil)
	case *header == *tx.header:
		tx.Draft.Put(header)
	default:
		tx.account(header, tx.header)
	}
	if tx.header.Phase.Finished() {
		delete(tx.memos, header.ID)
	}
}

func wakeAt(s *structs.Step) structs.Time {
	if s == nil {
		return 0
	}
	return s.WakeAt()
}

func (tx *txn) Spent() bool { return tx.SpentWith(len(tx.todo)) }

// visitLater has a step visited in this plan if there is room, and else in a later one.
// A step that already has a cursor waits for its turn, or each small event would fill a plan with its backlog.
func (tx *txn) visitLater(seq structs.Seq) {
	at, found := slices.BinarySearch(tx.todo, seq)
	if !found && !tx.Draft.Has(&structs.Cursor{Workflow: tx.header.ID, Step: seq}) {
		tx.todo = slices.Insert(tx.todo, at, seq)
	}
}

// yield reports whether a step with more to do must leave it for later, and if so arranges that.
func (tx *txn) yield(s *structs.Step, more bool) bool {
	if !more || !tx.Spent() {
		return false
	}
	tx.visitLater(s.Seq)
	return true
}

// read returns a step, or nil, to be read at once and not changed.
func (tx *txn) read(seq structs.Seq) *structs.Step {
	if w, ok := tx.working[seq]; ok {
		return w.now
	}
	tx.Work += planning.ReadWork
	return tx.Draft.Step(tx.header.ID, seq)
}

// edit returns the run's own copy of a step, or nil. Replace its slices and pointers; never write through them.
func (tx *txn) edit(seq structs.Seq) *structs.Step {
	if w, ok := tx.working[seq]; ok {
		return w.now
	}
	before := tx.read(seq)
	if before == nil {
		return nil
	}
	s := new(*before)
	tx.working[seq] = workingStep{before, s}
	tx.Draft.Put(s)
	return s
}

// add stores a new step.
func (tx *txn) add(s *structs.Step) {
	s.Workflow = tx.header.ID
	tx.working[s.Seq] = workingStep{tx.working[s.Seq].before, s}
	tx.Draft.Put(s)
	tx.header.Steps++
}

// remove deletes a step that holds nothing, and has its node clean up after it.
func (tx *txn) remove(s *structs.Step) {
	if w, ok := tx.working[s.Seq]; ok {
		tx.working[s.Seq] = workingStep{before: w.before}
	}
	tx.Draft.Delete(s)
	tx.header.Steps--
	if s.Allocation != 0 {
		if tx.litter == nil {
			tx.litter = map[structs.NodeID][]structs.AllocationID{}
		}
		tx.litter[s.Node] = append(tx.litter[s.Node], s.Allocation)
	}
}

// reserve returns the first of n new sequence numbers.
func (tx *txn) reserve(n int) structs.Seq {
	first := tx.header.LastSeq + 1
	tx.header.LastSeq += structs.Seq(n)
	return first
}

// eval returns the workflow's evaluator, compiling its spec if this leader has not yet.
func (tx *txn) eval() *eval.Context {
	if tx.context != nil {
		return tx.context
	}
	memo := tx.memos[tx.header.ID]
	if memo == nil {
		compiled, err := program.Load(tx.Draft.Spec(tx.header.ID).Source())
		if err != nil {
			panic(err) // it compiled when it was submitted
		}
		memo = &eval.Memo{Program: compiled}
		tx.memos[tx.header.ID] = memo
	}
	tx.context = &eval.Context{Draft: tx.Draft, Header: tx.header, Now: tx.Now, Lang: tx.Lang, Memo: memo, Work: &tx.Work, Stubs: tx.Local != nil}
	return tx.context
}
