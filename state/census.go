package state

import (
	"slices"

	"github.com/weirflow/weir/structs"
)

var StepPhases = [...]structs.Phase{
	structs.PhasePending, structs.PhaseRunning, structs.PhaseSucceeded, structs.PhaseFailed,
	structs.PhaseError, structs.PhaseSkipped, structs.PhaseOmitted,
}

// Census counts rows in memory. The store updates it with each plan, since there may be too many to walk. It is not replicated.
// The counts of steps are only for the metrics, as they depend on what has moved to the disk. The others are the same on every server.
type Census struct {
	// Phases counts the listed steps in each of StepPhases.
	Phases [len(StepPhases)]int
	// These count the steps in a queue, hidden ones included.
	ForNode, ForLock, ForParallelism int

	// Namespaces counts the tallies.
	Namespaces, Cleanups int
	footprints           footprints
}

// Census returns the counts as of the latest plan.
func (s *Store) Census() Census { return s.View().census }

func (v *View) Census() Census { return v.census }

// Census returns the counts as they were before the draft. So a limit that goes by them may be exceeded by what one plan adds.
func (d *Draft) Census() Census { return d.census }

// countedTables are those whose rows replace counts.
var countedTables = append(objectTables[:], structs.TableSteps, structs.TableTallies, structs.TableCleanups)

var isCountedTable = setOf(countedTables)

func takeCensus(r Reader) (c Census) {
	for _, table := range countedTables {
		for _, row := range r.source.Scan(table, "", "") {
			c.replace(nil, row)
		}
	}
	return c
}

// after returns the counts after a plan, given the rows that were in memory before it. It relies on a plan naming no row twice.
func (c Census) after(before Reader, plan *structs.Plan) Census {
	for _, key := range plan.Deletes {
		if isCountedTable[key.Table] {
			c.replace(before.source.Get(key.Table, key.Key), nil)
		}
	}
	for _, row := range plan.Puts {
		if table := row.Table(); isCountedTable[table] {
			c.replace(before.source.Get(table, row.Key()), row)
		}
	}
	return c
}

// replace counts one row in the place of another. Either may be nil.
func (c *Census) replace(before, after structs.Row) {
	c.add(before, -1)
	c.add(after, 1)
	c.footprints.replace(before, after)
}

func (c *Census) add(row structs.Row, n int) {
	switch r := row.(type) {
	case *structs.Step:
		c.addStep(r, n)
	case *structs.Tally:
		c.Namespaces += n
	case *structs.Cleanup:
		c.Cleanups += n
	}
}

func (c *Census) addStep(step *structs.Step, n int) {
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
