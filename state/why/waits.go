package why

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/weirflow/weir/state"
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
		w.Text = fmt.Sprintf("is in retry backoff after %s, until %s", plural(attemptsBefore(s), "attempt"), formatTime(w.Until))
		if s.Locked {
			w.Text += ", and keeps " + strings.Join(s.Locks, " and ") + " meanwhile"
		}
	case structs.WaitTimer:
		w.Until = s.ResumeAt
		w.Text = "is suspended until " + formatTime(w.Until) + ", unless it is resumed before"
	case structs.WaitPerson:
		w.Text = "waits for the suspended workflow to be resumed"
		if w.Resumable {
			w.Text = "is a suspend step, and waits for a person to resume it"
			w.Outputs = e.missingOutputs(s)
			if len(w.Outputs) > 0 {
				w.Text = "is a suspend step, and waits for a person to set its output " + strings.Join(w.Outputs, " and ") + " and resume it"
			}
		}
	case structs.WaitAdmission:
		w.Text = e.forAdmission(s.Waiter)
	case structs.WaitParallelism:
		w.Text = "waits for " + e.describeSlot(e.Step(s.Workflow, s.Waiter.Queue.Gate))
	case structs.WaitNode:
		w.Text = e.forNode(s.Waiter) + e.setbacks(s)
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

// missingOutputs lists the outputs without which a suspend step cannot be resumed.
func (e *explainer) missingOutputs(s *structs.Step) []string {
	compiled, err := e.program()
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(compiled.Template(s.Template).Required(), func(name string) bool { return structs.FindParameter(s.Outputs, name) != nil })
}

func (e *explainer) describeSlot(gate *structs.Step) string {
	owner := e.header.DisplayName(gate)
	if gate.Kind == structs.KindTop {
		owner = "the workflow"
	}
	return fmt.Sprintf("a slot: %s has a parallelism of %d, with %d in use", owner, gate.Parallelism, gate.Active)
}

// nameSome names the first few of n steps.
func (e *explainer) nameSome(n int, steps iter.Seq[vertex]) string {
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

func formatTime(t structs.Time) string { return t.Std().Format("2006-01-02 15:04:05 UTC") }

// attemptsBefore counts the attempts before a step's backoff. For a restarting daemon, the step that waits is itself the next attempt.
func attemptsBefore(s *structs.Step) int {
	if s.Restarting() {
		return s.Position
	}
	return s.Attempts()
}

// forAdmission says which parallelism keeps the workflow from starting. It names no other workflow, since the reader may have no right to see it.
func (e *explainer) forAdmission(waiter *structs.Waiter) string {
	var causes []string
	for _, scope := range [...][2]string{{structs.AllNamespaces, "the cluster"}, {e.header.Namespace, "namespace " + e.header.Namespace}} {
		if e.Full(scope[0]) {
			causes = append(causes, fmt.Sprintf("%s has a parallelism of %d, with %s under way",
				scope[1], e.Parallelism(scope[0]), plural(e.Occupancy(scope[0]), "workflow")))
		}
	}
	if len(causes) == 0 {
		return "is about to start"
	}
	ahead := 0
	for w := range e.Waiters(waiter.Queue) {
		if !w.Before(waiter) {
			break
		}
		ahead++
	}
	return fmt.Sprintf("waits to start, at place %d in its namespace's queue: %s", ahead+1, strings.Join(causes, "; and "))
}

// StillSuspended describes the first few waiting suspend steps of a workflow. It leaves out those that a resume in progress will reach.
func StillSuspended(r state.Reader, header *structs.Workflow) (texts []string) {
	top := r.Step(header.ID, structs.TopSeq)
	if top == nil {
		return nil
	}
	for waiter := range r.Waiters(structs.PersonQueue(header.ID)) {
		ends := func(signal structs.Signal) bool {
			return signal.Selector == "" && signal.Phase != "" && waiter.Ticket <= signal.UpTo
		}
		if slices.ContainsFunc(top.Signals, ends) {
			continue
		}
		if len(texts) == maxAlike {
			return append(texts, "more suspend steps still wait")
		}
		s, until := r.Step(header.ID, waiter.Step), "to be resumed"
		if s.ResumeAt != 0 {
			until = "until " + formatTime(s.ResumeAt)
		}
		texts = append(texts, "the suspend step "+header.DisplayName(s)+" still waits "+until)
	}
	return texts
}
