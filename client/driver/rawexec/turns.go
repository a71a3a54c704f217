package rawexec

import (
	"context"
	"slices"
	"sync"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// turns gives each path, with all below it, to one allocation at a time, in order of arrival. The zero value is ready.
//
// A job gets all its paths at once, so only an allocation of several containers can wait while it holds some.
// One such allocation has turns at a time, and it goes ahead of the queue, so no two can wait for each other.
type turns struct {
	mu      sync.Mutex
	held    map[structs.AllocationID]*turn
	waiting []*turn
}

type turn struct {
	owner  structs.AllocationID
	paths  []string
	shared bool
	given  chan struct{}
	// jobs counts the owner's jobs that have yet to give it back.
	jobs int
}

// take waits for all the paths, and returns the function that gives them back. They are free once all of an allocation's jobs have.
func (t *turns) take(ctx context.Context, job *driver.Job, paths []string) (giveBack func(), err error) {
	if len(paths) == 0 {
		return func() {}, nil
	}
	wanted := &turn{owner: job.ID, paths: paths, shared: job.Shared, given: make(chan struct{})}
	t.change(func() { t.waiting = append(t.waiting, wanted) })
	giveBack = func() { t.change(func() { t.leave(wanted) }) }
	select {
	case <-wanted.given:
		return giveBack, nil
	default:
	}
	if job.Tell != nil {
		job.Tell("waiting for its turn at the host's paths, which raw_exec gives to one task at a time")
	}
	select {
	case <-wanted.given:
		return giveBack, nil
	case <-ctx.Done():
		giveBack()
		return nil, ctx.Err()
	}
}

func (t *turns) leave(wanted *turn) {
	if i := slices.Index(t.waiting, wanted); i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
		return
	}
	held := t.held[wanted.owner]
	if held.jobs--; held.jobs == 0 {
		delete(t.held, wanted.owner)
	}
}

// change calls edit under the lock, and then gives out the turns that have come.
func (t *turns) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	// A turn that is given lets its owner's other jobs go ahead, wherever they are in the queue.
	for before := -1; before != len(t.waiting); {
		before = len(t.waiting)
		var still []*turn
		for _, wanted := range t.waiting {
			if t.isHeld(wanted) || (t.held[wanted.owner] == nil && slices.ContainsFunc(still, wanted.clashes)) {
				still = append(still, wanted)
			} else {
				t.give(wanted)
			}
		}
		t.waiting = still
	}
}

func (t *turns) isHeld(wanted *turn) bool {
	for _, held := range t.held {
		if wanted.clashes(held) {
			return true
		}
	}
	return false
}

func (t *turns) give(wanted *turn) {
	if t.held == nil {
		t.held = map[structs.AllocationID]*turn{}
	}
	held := t.held[wanted.owner]
	if held == nil {
		held = &turn{owner: wanted.owner, shared: wanted.shared}
		t.held[wanted.owner] = held
	}
	held.paths = append(held.paths, wanted.paths...)
	held.jobs++
	close(wanted.given)
}

func (a *turn) clashes(b *turn) bool {
	if a.owner == b.owner {
		return false
	}
	return (a.shared && b.shared) || slices.ContainsFunc(a.paths, func(path string) bool {
		return slices.ContainsFunc(b.paths, func(other string) bool { return driver.Within(path, other) || driver.Within(other, path) })
	})
}
