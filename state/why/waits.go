package why

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// wait puts into words what one step waits for.
func (e *explainer) wait(s *structs.Step, reason structs.WaitReason) msg.StepWait {
	w := msg.StepWait{Seq: s.Seq, Step: e.header.StepName(s), DisplayName: e.header.DisplayName(s), Reason: reason}
	w.Resumable = s.Kind == structs.KindSuspend && s.Stage == structs.StageOpen
	switch reason {
	case structs.WaitLock:
		e.forLocks(s, &w)
	case structs.WaitBackoff:
		w.Until = s.NotBefore
		w.Text = fmt.Sprintf("is in retry backoff after %s, until %s", plural(attemptsBefore(s), "attempt"), clock(w.Until))
		if s.Locked {
			w.Text += ", and keeps " + strings.Join(s.Locks, " and ") + " meanwhile"
		}
	case structs.WaitTimer:
		w.Until = s.ResumeAt
		w.Text = "is suspended until " + clock(w.Until) + ", unless it is resumed before"
	case structs.WaitPerson:
		w.Text = "waits for the suspended workflow to be resumed"
		if w.Resumable {
			w.Text = "is a suspend step, and waits for a person to resume it"
			w.Outputs = e.unset(s)
			if len(w.Outputs) > 0 {
				w.Text = "is a suspend step, and waits for a person to set its output " + strings.Join(w.Outputs, " and ") + " and resume it"
			}
		}
	case structs.WaitAdmission:
		w.Text = e.forAdmission(s.Waiter)
	case structs.WaitParallelism:
		w.Text = "waits for " + e.slot(e.Step(s.Workflow, s.Waiter.Queue.Gate))
	case structs.WaitNode:
		w.Text = e.forNode(s.Waiter)
	case structs.WaitTask:
		w.Text = e.forTask(s)
	case structs.WaitReset:
		w.Text = "is being reset for a retry"
		if len(s.Daemons) > 0 {
			w.Text += ", and waits for its daemons to be ready again"
		}
	case structs.WaitDependencies:
		w.Text = "waits for the tasks that it depends on"
	case structs.WaitDaemon:
		w.Text = "has run its steps, and waits for " + plural(len(s.Daemons), "daemon") + " to be gone"
	case structs.WaitHook:
		w.Text = fmt.Sprintf("has ended as %s, and waits for %s", s.Phase, plural(s.OpenHooks, "hook"))
	default:
		w.Text = "waits for " + plural(s.Open, "step") + " in it"
		if s.Kind == structs.KindLoop && s.Unstarted() > 0 {
			w.Text += fmt.Sprintf(", and has %d more to start", s.Unstarted())
		}
	}
	return w
}

// unset lists the outputs without which a suspend step cannot be resumed.
func (e *explainer) unset(s *structs.Step) []string {
	compiled, err := e.program()
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(compiled.Template(s.Template).Required(), func(name string) bool { return structs.FindParameter(s.Outputs, name) != nil })
}

func (e *explainer) slot(gate *structs.Step) string {
	owner := e.header.DisplayName(gate)
	if gate.Kind == structs.KindTop {
		owner = "the workflow"
	}
	return fmt.Sprintf("a slot: %s has a parallelism of %d, with %d in use", owner, gate.Parallelism, gate.Active)
}

// forLocks describes each lock that blocks a step.
func (e *explainer) forLocks(s *structs.Step, w *msg.StepWait) {
	var causes []string
	for _, name := range s.Locks {
		lock := e.Lock(name)
		if cause := e.obstacle(lock, s); cause != "" {
			place := e.place(lock, s.Seq)
			causes = append(causes, fmt.Sprintf("%s, at place %d of %d in its queue: %s", lockPhrase(lock), place, lock.Waiting, cause))
			if w.Lock == "" || lock.Limit == 0 {
				w.Lock, w.Place = name, place
			}
		}
	}
	switch {
	case len(causes) > 0:
		w.Text = "waits for " + strings.Join(causes, "; and for ")
	case e.header.Suspended && s.Kind != structs.KindTop:
		w.Reason, w.Text = structs.WaitPerson, "will take its locks once the suspended workflow is resumed"
	case !e.CanStart(s.Workflow):
		w.Reason, w.Text = structs.WaitParallelism, "will take its locks once it has "+e.slot(e.Step(s.Workflow, structs.TopSeq))
	default:
		w.Text = "is about to be granted " + strings.Join(s.Locks, " and ")
	}
}

// obstacle says why a step cannot have a permit of a lock, or is empty.
func (e *explainer) obstacle(lock *structs.Lock, s *structs.Step) string {
	switch {
	case lock.Limit == 0:
		return "its limit is 0"
	case lock.Free() == 0:
		holders := e.some(lock.Holders, func(yield func(vertex) bool) {
			for holder := range e.Holders(lock) {
				if !yield(vertex{workflow: holder.Workflow, step: holder.Step}) {
					return
				}
			}
		})
		if lock.Mutex {
			return "it is held by " + holders
		}
		return fmt.Sprintf("its limit is %d, and it is held by %s", lock.Limit, holders)
	}
	if earlier := keptFrom(e.Reader, lock, s); earlier != nil {
		return "what is free is kept for " + e.some(len(earlier), slices.Values(earlier)) + ", which came first and needs other locks too"
	}
	return ""
}

func (e *explainer) place(lock *structs.Lock, seq structs.Seq) int {
	if e.places[lock.Name] == nil {
		places, n := map[structs.Seq]int{}, 0
		for w := range e.Waiters(lock.Queue()) {
			n++
			if w.Workflow == e.header.ID {
				places[w.Step] = n
			} else if len(places) > 0 {
				break // a workflow's waiters stand together
			}
		}
		e.places[lock.Name] = places
	}
	return e.places[lock.Name][seq]
}

// some names the first few of n steps.
func (e *explainer) some(n int, steps iter.Seq[vertex]) string {
	const most = 3
	var names []string
	for v := range steps {
		names = append(names, e.nameOf(v.workflow, v.step))
		if len(names) == most {
			break
		}
	}
	if n > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), n-len(names))
	}
	return strings.Join(names, ", ")
}

func lockPhrase(lock *structs.Lock) string {
	if lock.Mutex {
		return "the mutex " + lock.Name
	}
	return "the semaphore " + lock.Name
}

// nameOf names a step of any workflow.
func (e *explainer) nameOf(id structs.WorkflowID, seq structs.Seq) string {
	header, s := e.Workflow(id), e.Step(id, seq)
	workflow := "workflow " + header.Name
	if header.Namespace != e.header.Namespace {
		workflow = "workflow " + header.Namespace + "/" + header.Name
	}
	switch {
	case s.Path == "":
		return workflow
	case id == e.header.ID:
		return e.header.DisplayName(s)
	default:
		return header.DisplayName(s) + " of " + workflow
	}
}

// describeCycle puts a deadlock cycle into one sentence. The cycle begins with a step that waits for a lock.
func (e *explainer) describeCycle(ring []vertex) string {
	var clauses []string
	ring = append(slices.Clip(ring), ring[0])
	for i, v := range ring[:len(ring)-1] {
		switch next := ring[i+1]; {
		case v.lock != "":
			clauses = append(clauses, fmt.Sprintf("waits for %s, held by %s", lockPhrase(e.Lock(v.lock)), e.nameOf(next.workflow, next.step)))
		case v.gate:
			clauses = append(clauses, "waits for a slot of parallelism, held by "+e.nameOf(next.workflow, next.step))
		case !next.isStep():
			continue // the lock or the slot gets the clause
		case e.Step(v.workflow, v.step).WaitsFor(e.Workflow(v.workflow)) == structs.WaitNode:
			clauses = append(clauses, "waits for room that is taken by a daemon of "+e.nameOf(next.workflow, next.step))
		case e.Step(v.workflow, v.step).Waiter != nil:
			clauses = append(clauses, "waits for a permit that is kept for "+e.nameOf(next.workflow, next.step))
		case e.Step(next.workflow, next.step).Waiter != nil:
			clauses = append(clauses, "waits for its step "+e.nameOf(next.workflow, next.step))
		}
	}
	return "Lock cycle: " + e.nameOf(ring[0].workflow, ring[0].step) + " " + strings.Join(clauses, ", which ") + "."
}

func clock(t structs.Time) string { return t.Std().Format("2006-01-02 15:04:05 UTC") }
