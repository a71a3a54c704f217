package state

import (
	"slices"

	"github.com/weirflow/weir/structs"
)

var StepPhases = [...]structs.Phase{
	structs.PhasePending, structs.PhaseRunning, structs.PhaseSucceeded, structs.PhaseFailed,
	structs.PhaseError, structs.PhaseSkipped, structs.PhaseOmitted,
}

// Census counts the steps in memory for the metrics. The store updates it with each plan, since there may be too many steps to walk. It is not replicated.
type Census struct {
	// Phases counts the listed steps in each of StepPhases.
	Phases [len(StepPhases)]int
	// These count the steps in a queue, hidden ones included.
	ForNode, ForLock, ForParallelism int
}

// Census returns the counts as of the latest plan.
func (s *Store) Census() Census { return s.View().census }

func takeCensus(r Reader) (c Census) {
	for step := range All[*structs.Step](r) {
		c.add(step, 1)
	}
	return c
}

// after returns the counts after a plan, given the rows that were in memory before it. It relies on a plan naming no row twice.
func (c Census) after(before Reader, plan *structs.Plan) Census {
	for _, key := range plan.Deletes {
		if key.Table == structs.TableSteps {
			c.add(get[*structs.Step](before, key.Key), -1)
		}
	}
	for _, row := range plan.Puts {
		if step, ok := row.(*structs.Step); ok {
			c.add(before.Step(step.Workflow, step.Seq), -1)
			c.add(step, 1)
		}
	}
	return c
}

// add counts a step n times. step may be nil.
func (c *Census) add(step *structs.Step, n int) {
	if step == nil {
		return
	}
	if at := slices.Index(StepPhases[:], step.Phase); at >= 0 && step.Listed() {
		c.Phases[at] += n
	}
	if step.Waiter == nil {
		return
	}
	switch step.Waiter.Queue.Kind {
	case structs.QueueNode:
		c.ForNode += n
	case structs.QueueLockSet:
		c.ForLock += n
	case structs.QueueParallelism, structs.QueueAdmission:
		c.ForParallelism += n
	}
}
