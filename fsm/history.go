package fsm

import (
	"slices"
	"sort"
	"sync"

	"github.com/weirflow/weir/structs"
)

// historyLength is the least number of step changes that a history remembers.
const historyLength = 1 << 15

// History remembers which steps the latest plans wrote, so that following a workflow costs what changed
// rather than the workflow's size. It is not replicated: a reader that it cannot serve reads every step.
type History struct {
	mu sync.RWMutex
	// changes holds every change of the plans after floor, oldest first.
	changes []stepChange
	floor   structs.Index
	// at is the state's index, and passed closes when that changes.
	at     structs.Index
	passed chan struct{}
}

func newHistory(at structs.Index) *History {
	return &History{floor: at, at: at, passed: make(chan struct{})}
}

type stepChange struct {
	index    structs.Index
	workflow structs.WorkflowID
	step     structs.Seq
}

// Changed lists in order the steps of a workflow that were written after one index and up to another.
// It reports false if the history no longer reaches back that far.
func (h *History) Changed(workflow structs.WorkflowID, after, upTo structs.Index) ([]structs.Seq, bool) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if after < h.floor {
		return nil, false
	}
	var steps []structs.Seq
	for _, change := range h.changes[h.firstAfter(after):h.firstAfter(max(after, upTo))] {
		if change.workflow == workflow {
			steps = append(steps, change.step)
		}
	}
	slices.Sort(steps)
	return slices.Compact(steps), true
}

// Passed returns a channel that is closed once the state is no longer at index.
func (h *History) Passed(index structs.Index) <-chan struct{} {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if index == h.at {
		return h.passed
	}
	already := make(chan struct{})
	close(already)
	return already
}

func (h *History) moveTo(index structs.Index) {
	close(h.passed)
	h.at, h.passed = index, make(chan struct{})
}

func (h *History) firstAfter(index structs.Index) int {
	return sort.Search(len(h.changes), func(i int) bool { return h.changes[i].index > index })
}

// record calls apply, and remembers the plan if that succeeds. It holds the lock for both, so whoever sees the plan in the state finds it here.
func (h *History) record(plan *structs.Plan, apply func(*structs.Plan) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := apply(plan); err != nil {
		return err
	}
	h.moveTo(plan.Index())
	for _, row := range plan.Puts {
		if step, ok := row.(*structs.Step); ok {
			h.changes = append(h.changes, stepChange{plan.Index(), step.Workflow, step.Seq})
		}
	}
	if len(h.changes) >= 2*historyLength {
		h.floor = h.changes[historyLength-1].index
		h.changes = slices.Delete(h.changes, 0, historyLength)
	}
	return nil
}

// reset forgets all changes, after the state was replaced by one at index. The caller holds mu.
func (h *History) reset(index structs.Index) {
	h.changes, h.floor = nil, index
	h.moveTo(index)
}
