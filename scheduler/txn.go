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

// run is one change to one workflow, and all that follows from it there. It works on copies of the header
// and of the steps that it touches, and finds out by itself which of them changed.
type run struct {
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

// change runs do on a workflow. If that panics, its changes are taken back and the workflow ends as Error;
// do then runs once more, since an event such as a task's end must not be lost. It reports whether do took effect.
func (p *pass) change(id structs.WorkflowID, do func(*run)) bool {
	fault := p.try(id, do)
	return fault == "" || p.try(id, func(r *run) {
		r.wreck(fault)
		do(r)
	}) == ""
}

func (p *pass) try(id structs.WorkflowID, do func(*run)) (fault string) {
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
	r := &run{pass: p, header: new(*before), working: map[structs.Seq]workingStep{}}
	p.Draft.Put(r.header)
	do(r)
	r.checkBytes()
	r.drain()
	r.orderCleanup()
	r.save(before)
	return ""
}

// drain visits steps until none is left or the plan is full. Those left get cursors.
func (r *run) drain() {
	for len(r.todo) > 0 && !r.Spent() {
		seq := r.todo[len(r.todo)-1]
		r.todo = r.todo[:len(r.todo)-1]
		if s := r.step(seq); s != nil {
			r.visit(s)
		}
	}
	for _, seq := range r.todo {
		r.Draft.Put(&structs.Cursor{Workflow: r.header.ID, Step: seq})
	}
}

// save puts back the rows that did not change after all, and makes the rows that follow from them agree.
func (r *run) save(header *structs.Workflow) {
	for seq, w := range r.working {
		switch {
		case w.now == nil:
		case reflect.DeepEqual(w.before, w.now):
			r.Draft.Put(w.before)
		default:
			r.Draft.Put(w.now)
		}
		if !r.header.Archived {
			r.header.Bytes += bulk(w.now) - bulk(w.before)
		}
		if was, is := wakeAt(w.before), wakeAt(w.now); was != is {
			r.Draft.Delete(&structs.Timer{At: was, Workflow: header.ID, Step: seq})
			if is != 0 {
				r.Draft.Put(&structs.Timer{At: is, Workflow: header.ID, Step: seq})
			}
		}
	}
	switch {
	case !r.Draft.Has(header):
		r.account(header, nil)
	case *header == *r.header:
		r.Draft.Put(header)
	default:
		r.account(header, r.header)
	}
	if r.header.Phase.Finished() {
		delete(r.memos, header.ID)
	}
}

func wakeAt(s *structs.Step) structs.Time {
	if s == nil {
		return 0
	}
	return s.WakeAt()
}

func (r *run) Spent() bool { return r.SpentWith(len(r.todo)) }

// later has a step visited in this plan if there is room, and else in a later one.
// A step that already has a cursor waits for its turn, or each small event would fill a plan with its backlog.
func (r *run) later(seq structs.Seq) {
	at, found := slices.BinarySearch(r.todo, seq)
	if !found && !r.Draft.Has(&structs.Cursor{Workflow: r.header.ID, Step: seq}) {
		r.todo = slices.Insert(r.todo, at, seq)
	}
}

// pause reports whether a step with more to do must leave it for later, and if so arranges that.
func (r *run) pause(s *structs.Step, more bool) bool {
	if !more || !r.Spent() {
		return false
	}
	r.later(s.Seq)
	return true
}

// peek returns a step, or nil, to be read at once and not changed.
func (r *run) peek(seq structs.Seq) *structs.Step {
	if w, ok := r.working[seq]; ok {
		return w.now
	}
	r.Work += planning.ReadWork
	return r.Draft.Step(r.header.ID, seq)
}

// step returns the run's own copy of a step, or nil. Replace its slices and pointers; never write through them.
func (r *run) step(seq structs.Seq) *structs.Step {
	if w, ok := r.working[seq]; ok {
		return w.now
	}
	before := r.peek(seq)
	if before == nil {
		return nil
	}
	s := new(*before)
	r.working[seq] = workingStep{before, s}
	r.Draft.Put(s)
	return s
}

// add stores a new step.
func (r *run) add(s *structs.Step) {
	s.Workflow = r.header.ID
	r.working[s.Seq] = workingStep{r.working[s.Seq].before, s}
	r.Draft.Put(s)
	r.header.Steps++
}

// remove deletes a step that holds nothing, and has its node clean up after it.
func (r *run) remove(s *structs.Step) {
	if w, ok := r.working[s.Seq]; ok {
		r.working[s.Seq] = workingStep{before: w.before}
	}
	r.Draft.Delete(s)
	r.header.Steps--
	if s.Allocation != 0 {
		if r.litter == nil {
			r.litter = map[structs.NodeID][]structs.AllocationID{}
		}
		r.litter[s.Node] = append(r.litter[s.Node], s.Allocation)
	}
}

// reserve returns the first of n new sequence numbers.
func (r *run) reserve(n int) structs.Seq {
	first := r.header.LastSeq + 1
	r.header.LastSeq += structs.Seq(n)
	return first
}

// eval returns the workflow's evaluator, compiling its spec if this leader has not yet.
func (r *run) eval() *eval.Context {
	if r.context != nil {
		return r.context
	}
	memo := r.memos[r.header.ID]
	if memo == nil {
		compiled, err := program.Load(r.Draft.Spec(r.header.ID).Source())
		if err != nil {
			panic(err) // it compiled when it was submitted
		}
		memo = &eval.Memo{Program: compiled}
		r.memos[r.header.ID] = memo
	}
	r.context = &eval.Context{Draft: r.Draft, Header: r.header, Now: r.Now, Lang: r.Lang, Memo: memo, Work: &r.Work, Stubs: r.Local != nil}
	return r.context
}
