package fsm

import (
	"slices"
	"sort"
	"sync"

	"github.com/weirflow/weir/structs"
)

// journalLength is the least number of step changes that a journal remembers.
const journalLength = 1 << 15

// Journal remembers which steps the latest plans wrote, so that following a workflow costs what changed
// rather than the workflow's size. It is not replicated: a reader that it cannot serve reads every step.
type Journal struct {
	mu sync.RWMutex
	// changes holds every change of the plans after floor, oldest first.
	changes []stepChange
	floor   structs.Index
	// passed closes when the state moves on from the index at.
	at     structs.Index
	passed chan struct{}
}

func newJournal(at structs.Index) *Journal {
	return &Journal{floor: at, at: at, passed: make(chan struct{})}
}

type stepChange struct {
	index    structs.Index
	workflow structs.WorkflowID
	step     structs.Seq
}

// Changed lists in order the steps of a workflow that were written after one index and up to another.
// It reports false if the journal no longer reaches back that far.
func (j *Journal) Changed(workflow structs.WorkflowID, after, upTo structs.Index) ([]structs.Seq, bool) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if after < j.floor {
		return nil, false
	}
	var steps []structs.Seq
	for _, change := range j.changes[j.firstAfter(after):j.firstAfter(max(after, upTo))] {
		if change.workflow == workflow {
			steps = append(steps, change.step)
		}
	}
	slices.Sort(steps)
	return slices.Compact(steps), true
}

// Passed returns a channel that is closed once the state is no longer at index.
func (j *Journal) Passed(index structs.Index) <-chan struct{} {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if index == j.at {
		return j.passed
	}
	already := make(chan struct{})
	close(already)
	return already
}

func (j *Journal) moveTo(index structs.Index) {
	close(j.passed)
	j.at, j.passed = index, make(chan struct{})
}

func (j *Journal) firstAfter(index structs.Index) int {
	return sort.Search(len(j.changes), func(i int) bool { return j.changes[i].index > index })
}

// record notes a plan if apply succeeds. The lock covers both, so whoever has seen the plan finds it here.
func (j *Journal) record(plan *structs.Plan, apply func(*structs.Plan) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := apply(plan); err != nil {
		return err
	}
	j.moveTo(plan.Index())
	for _, row := range plan.Puts {
		if step, ok := row.(*structs.Step); ok {
			j.changes = append(j.changes, stepChange{plan.Index(), step.Workflow, step.Seq})
		}
	}
	if len(j.changes) >= 2*journalLength {
		j.floor = j.changes[journalLength-1].index
		j.changes = slices.Delete(j.changes, 0, journalLength)
	}
	return nil
}

// restart forgets everything once restore has replaced the state by that of the index which it returns.
func (j *Journal) restart(restore func() (structs.Index, error)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	index, err := restore()
	if err == nil {
		j.changes, j.floor = nil, index
		j.moveTo(index)
	}
	return err
}
