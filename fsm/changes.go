package fsm

import (
	"slices"
	"sort"
	"sync"

	"github.com/weirflow/weir/structs"
)

// keptChanges is the least number of step changes that are remembered.
const keptChanges = 1 << 15

// Changes remembers which steps the latest plans wrote, so that following a workflow costs what changed
// rather than the workflow's size. It is not replicated: a reader that it cannot serve reads every step.
type Changes struct {
	mu sync.RWMutex
	// steps holds every change of the plans after floor, oldest first.
	steps []stepChange
	floor structs.Index
	// at is the state's index, and passed closes when that changes.
	at     structs.Index
	passed chan struct{}
}

func newChanges(at structs.Index) *Changes {
	return &Changes{floor: at, at: at, passed: make(chan struct{})}
}

type stepChange struct {
	index    structs.Index
	workflow structs.WorkflowID
	step     structs.Seq
}

// Changed lists in order the steps of a workflow that were written after one index and up to another.
// It reports false if what is remembered no longer reaches back that far.
func (c *Changes) Changed(workflow structs.WorkflowID, after, upTo structs.Index) ([]structs.Seq, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if after < c.floor {
		return nil, false
	}
	var steps []structs.Seq
	for _, change := range c.steps[c.firstAfter(after):c.firstAfter(max(after, upTo))] {
		if change.workflow == workflow {
			steps = append(steps, change.step)
		}
	}
	slices.Sort(steps)
	return slices.Compact(steps), true
}

// Passed returns a channel that is closed once the state is no longer at index.
func (c *Changes) Passed(index structs.Index) <-chan struct{} {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if index == c.at {
		return c.passed
	}
	already := make(chan struct{})
	close(already)
	return already
}

func (c *Changes) moveTo(index structs.Index) {
	close(c.passed)
	c.at, c.passed = index, make(chan struct{})
}

func (c *Changes) firstAfter(index structs.Index) int {
	return sort.Search(len(c.steps), func(i int) bool { return c.steps[i].index > index })
}

// record calls apply, and remembers the plan if that succeeds. It holds the lock for both, so whoever sees the plan in the state finds it here.
func (c *Changes) record(plan *structs.Plan, apply func(*structs.Plan) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := apply(plan); err != nil {
		return err
	}
	c.moveTo(plan.Index())
	for _, row := range plan.Puts {
		if step, ok := row.(*structs.Step); ok {
			c.steps = append(c.steps, stepChange{plan.Index(), step.Workflow, step.Seq})
		}
	}
	if len(c.steps) >= 2*keptChanges {
		c.floor = c.steps[keptChanges-1].index
		c.steps = slices.Delete(c.steps, 0, keptChanges)
	}
	return nil
}

// reset forgets all changes, after the state was replaced by one at index. The caller holds mu.
func (c *Changes) reset(index structs.Index) {
	c.steps, c.floor = nil, index
	c.moveTo(index)
}
