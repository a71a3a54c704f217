package rawexec

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/structs"
)

// turns gives each path, with all below it, to one allocation at a time, in order of arrival. The zero value is ready.
//
// A job gets all its paths at once, so only an allocation of several containers can wait while it holds some.
// One such allocation has turns at a time, and it goes ahead of the queue, so no two can wait for each other.
// Only a daemon, which waits for its workflow, can close a circle; see deadlocks.go.
type turns struct {
	mu      sync.Mutex
	held    map[structs.AllocationID]*turn
	waiting []*turn
}

type turn struct {
	owner    structs.AllocationID
	workflow structs.WorkflowID
	name     string
	paths    []string
	shared   bool
	// daemon is nil unless the owner is one. It is closed once that has been stopped, or has ended.
	daemon <-chan struct{}
	// jobs counts the owner's jobs that have yet to give it back.
	jobs int

	// answer gets nil when the turn has come, or why it never will.
	answer chan error
	// news has the latest reason to wait, and told is the last that was put there.
	news chan string
	told string
}

// take waits for all the paths, and returns the function that gives them back. They are free once all of an allocation's jobs have.
func (t *turns) take(ctx context.Context, job *driver.Job, paths []string) (giveBack func(), err error) {
	if len(paths) == 0 {
		return func() {}, nil
	}
	wanted := &turn{
		owner: job.ID, workflow: job.Workflow, name: job.Task.Name, paths: paths, shared: job.Shared,
		answer: make(chan error, 1), news: make(chan string, 1),
	}
	if job.Daemon {
		wanted.daemon = ctx.Done()
	}
	t.change(func() { t.waiting = append(t.waiting, wanted) })
	giveBack = func() { t.change(func() { t.leave(wanted) }) }
	for {
		select {
		case err := <-wanted.answer:
			if err != nil {
				return nil, err
			}
			return giveBack, nil
		case reason := <-wanted.news:
			job.ReportWait(reason)
		case <-ctx.Done():
			t.change(func() { t.withdraw(wanted) })
			return nil, ctx.Err()
		}
	}
}

// withdraw takes back a request whose answer has not been read.
func (t *turns) withdraw(wanted *turn) {
	if i := slices.Index(t.waiting, wanted); i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
	} else if <-wanted.answer == nil {
		t.leave(wanted)
	}
}

func (t *turns) leave(given *turn) {
	held := t.held[given.owner]
	held.jobs--
	if held.jobs == 0 {
		delete(t.held, given.owner)
	}
}

// change calls edit under the lock, and then gives out the turns that have come, and refuses those that never will.
func (t *turns) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	// A turn that is given lets its owner's other jobs go ahead, wherever they are in the queue.
	for changed := true; changed; {
		changed = t.giveOut() || t.refuseDeadlocked()
	}
}

// giveOut goes through the queue once, and reports whether any turn has come.
func (t *turns) giveOut() bool {
	var still, ahead []*turn
	for _, wanted := range t.waiting {
		// One that waits for a daemon keeps no place in the queue, since the daemon may be waiting for those behind.
		if daemon := t.daemonBefore(wanted); daemon != nil {
			still = append(still, wanted)
			wanted.tell("waiting for its turn at " + wanted.heldBy(daemon) + " until it is stopped")
			continue
		}
		other := t.firstHolder(wanted.clashes)
		if other == nil && t.held[wanted.owner] == nil {
			if i := slices.IndexFunc(ahead, wanted.clashes); i >= 0 {
				other = ahead[i]
			}
		}
		if other == nil {
			t.give(wanted)
			continue
		}
		still, ahead = append(still, wanted), append(ahead, wanted)
		// The holder is not named, or each change of it would be a report of every waiter.
		if path, ok := wanted.overlap(other); ok {
			wanted.tell("waiting for its turn at " + path + ", which raw_exec gives to one task at a time")
		} else {
			wanted.tell("waiting for its turn at the host's paths, which raw_exec gives to one task of several containers at a time")
		}
	}
	given := len(still) < len(t.waiting)
	t.waiting = still
	return given
}

// daemonBefore returns a daemon that is in a turn's way, if there is one.
func (t *turns) daemonBefore(wanted *turn) *turn {
	return t.firstHolder(func(held *turn) bool { return held.isServing() && wanted.clashes(held) })
}

// firstHolder returns the oldest that fits, so that a waiter's message stays the same.
func (t *turns) firstHolder(fits func(*turn) bool) (first *turn) {
	for _, held := range t.held {
		if (first == nil || held.owner < first.owner) && fits(held) {
			first = held
		}
	}
	return first
}

func (t *turns) give(wanted *turn) {
	held := t.held[wanted.owner]
	if held == nil {
		held = &turn{owner: wanted.owner, workflow: wanted.workflow, name: wanted.name, shared: wanted.shared}
		t.held[wanted.owner] = held
	}
	if wanted.daemon != nil {
		held.daemon = wanted.daemon
	}
	held.paths = append(held.paths, wanted.paths...)
	held.jobs++
	wanted.answer <- nil
}

// tell replaces any reason that has not been read. The caller holds the lock, and so is the only sender.
func (a *turn) tell(reason string) {
	if reason != a.told {
		chans.Take(a.news)
		a.told = reason
		a.news <- reason
	}
}

func (a *turn) clashes(b *turn) bool {
	if a.owner == b.owner {
		return false
	}
	_, overlaps := a.overlap(b)
	return overlaps || (a.shared && b.shared)
}

// overlap returns the first of a's paths that is one of b's, or lies above or below one.
func (a *turn) overlap(b *turn) (string, bool) {
	for _, path := range a.paths {
		if slices.ContainsFunc(b.paths, func(other string) bool { return driver.Within(path, other) || driver.Within(other, path) }) {
			return path, true
		}
	}
	return "", false
}

// A daemon keeps its turn until the steps around it have ended. A node does not know which those are,
// and takes them to be all of the daemon's workflow.

// isServing reports whether a turn is that of a daemon which nothing has stopped.
func (a *turn) isServing() bool { return a.daemon != nil && !chans.IsClosed(a.daemon) }

// heldBy says what of a turn's a daemon has.
func (a *turn) heldBy(daemon *turn) string {
	if path, ok := a.overlap(daemon); ok {
		return fmt.Sprintf("%s, which the daemon %s holds", path, daemon.name)
	}
	return fmt.Sprintf("%s and the one turn for tasks of several containers, which the daemon %s holds", a.paths[0], daemon.name)
}

// refuseDeadlocked refuses the latest turn that waits for a daemon which waits for it, and reports whether there was one.
func (t *turns) refuseDeadlocked() bool {
	awaited := map[*turn]map[*turn]bool{}
	for _, held := range t.held {
		if held.isServing() {
			awaited[held] = t.awaitedBy(held)
		}
	}
	for i, wanted := range slices.Backward(t.waiting) {
		for daemon, turns := range awaited {
			if turns[wanted] && wanted.clashes(daemon) {
				t.waiting = slices.Delete(t.waiting, i, i+1)
				wanted.answer <- fmt.Errorf("the task needs %s, and that is not stopped while the task waits: "+
					"raw_exec gives a path to one task at a time, so use another path, or the exec driver", wanted.heldBy(daemon))
				return true
			}
		}
	}
	return false
}

// awaitedBy returns the turns, held and wanted, that a holder waits for, however indirectly.
func (t *turns) awaitedBy(holder *turn) map[*turn]bool {
	awaited := map[*turn]bool{}
	for next := []*turn{holder}; len(next) > 0; next = next[1:] {
		for _, other := range t.obstacles(next[0]) {
			if !awaited[other] {
				awaited[other], next = true, append(next, other)
			}
		}
	}
	return awaited
}

// obstacles returns the turns that a held one waits for before it is given back, or a wanted one before it is given.
func (t *turns) obstacles(a *turn) (found []*turn) {
	if t.held[a.owner] == a {
		for _, wanted := range t.waiting {
			if wanted.owner == a.owner || (wanted.workflow == a.workflow && a.isServing()) {
				found = append(found, wanted)
			}
		}
		return found
	}
	for _, held := range t.held {
		if a.clashes(held) {
			found = append(found, held)
		}
	}
	if t.held[a.owner] != nil {
		return found
	}
	for _, ahead := range t.waiting[:slices.Index(t.waiting, a)] {
		if a.clashes(ahead) && t.daemonBefore(ahead) == nil {
			found = append(found, ahead)
		}
	}
	return found
}
