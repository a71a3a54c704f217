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
func (s *Store) Census() Census { return *s.current.Load().census.Load() }

// add counts a step n times. step may be nil.
func (c *Census) add(step *structs.Step, n int) {
	if step == nil {
		return
	}
	if at := slices.Index(StepPhases[:], step.Phase); at >= 0 && step.Listed() {
		c.Phases[at] += n
	}
	switch {
	case step.Place == nil:
	case step.Place.Queue.Kind.ForNode():
		c.ForNode += n
	case step.Place.Queue.Kind == structs.QueueLockSet:
		c.ForLock += n
	case step.Place.Queue.Kind == structs.QueueParallelism:
		c.ForParallelism += n
	}
}
