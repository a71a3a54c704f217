package state

import (
	"slices"

	"github.com/weirflow/weir/structs"
)

// StepPhases are the phases that a step can have.
var StepPhases = [...]structs.Phase{
	structs.PhasePending, structs.PhaseRunning, structs.PhaseSucceeded, structs.PhaseFailed,
	structs.PhaseError, structs.PhaseSkipped, structs.PhaseOmitted,
}

// Census counts steps. The store keeps it as it writes rows, since there may be too many to walk. It is not replicated.
type Census struct {
	// Phases counts the listed steps in each of StepPhases.
	Phases [len(StepPhases)]int
	// These count the steps in a queue, hidden ones included.
	ForNode, ForLock, ForParallelism int
}

// Census returns the counts as of the latest plan.
func (s *Store) Census() Census { return s.View().census }

// count adds a row n times, if it is a step. row may be nil.
func (c *Census) count(row structs.Row, n int) {
	step, ok := row.(*structs.Step)
	if !ok {
		return
	}
	if at := slices.Index(StepPhases[:], step.Phase); at >= 0 && step.Listed() {
		c.Phases[at] += n
	}
	if step.Place == nil {
		return
	}
	// Unlike QueueKind.ForNode, this takes any number, since applying a plan must never panic.
	switch step.Place.Queue.Kind {
	case structs.QueueNode, structs.QueueLabels, structs.QueueUnmatched:
		c.ForNode += n
	case structs.QueueLockSet:
		c.ForLock += n
	case structs.QueueParallelism, structs.QueueAdmission:
		c.ForParallelism += n
	}
}
