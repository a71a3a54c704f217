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

// turnQueue grants each path, with everything below it, to one allocation at a time, in order of arrival.
//
// A job gets all its paths at once, so only an allocation of several containers can wait while it holds some.
// Only one such allocation holds paths at a time, and it goes ahead of the queue, so no two can wait for each other.
// Only a daemon, which waits for its workflow, can cause a deadlock. See refuseDeadlocked.
type turnQueue struct {
	mu      sync.Mutex
	held    map[structs.AllocationID]*turn
	waiting []*turn
}

// turn is either one job's request for paths, or all the paths that one allocation holds.
type turn struct {
	owner    structs.AllocationID
	workflow structs.WorkflowID
	name     string
	paths    []string
	// shared is set if the owner has several containers.
	shared bool
	// daemon is nil unless the owner is a daemon. It is closed once that has been stopped, or has ended.
	daemon <-chan struct{}
	// jobs counts the owner's jobs that have yet to release it.
	jobs int

	// answer receives nil when the request is granted, or the reason why it never will be.
	answer chan error
	// reasons holds the latest unread reason to wait, and lastReason is the last one sent.
	reasons    chan string
	lastReason string
}

// take waits until the job has all the paths. They are free again once all of its allocation's jobs have called release.
func (t *turnQueue) take(ctx context.Context, job *driver.Job, paths []string) (release func(), err error) {
	if len(paths) == 0 {
		return func() {}, nil
	}
	wanted := &turn{
		owner: job.ID, workflow: job.Workflow, name: job.Task.Name, paths: paths, shared: job.Shared,
		answer: make(chan error, 1), reasons: make(chan string, 1),
	}
	if job.Daemon {
		wanted.daemon = ctx.Done()
	}
	t.change(func() { t.waiting = append(t.waiting, wanted) })
	release = func() { t.change(func() { t.release(wanted) }) }
	for {
		select {
		case err := <-wanted.answer:
			if err != nil {
				return nil, err
			}
			return release, nil
		case reason := <-wanted.reasons:
			job.ReportWait(reason)
		case <-ctx.Done():
			t.change(func() { t.withdraw(wanted) })
			return nil, ctx.Err()
		}
	}
}

// withdraw cancels a request whose answer has not been read. If it was granted meanwhile, it is released.
func (t *turnQueue) withdraw(wanted *turn) {
	if i := slices.Index(t.waiting, wanted); i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
	} else if refusal := <-wanted.answer; refusal == nil {
		t.release(wanted)
	}
}

func (t *turnQueue) release(given *turn) {
	held := t.held[given.owner]
	held.jobs--
	if held.jobs == 0 {
		delete(t.held, given.owner)
	}
}

// change calls edit under the lock. It then grants the requests that can be granted, and refuses those that never can.
func (t *turnQueue) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	// A grant lets its owner's other jobs go ahead, wherever they are in the queue. So this repeats until nothing changes.
	for changed := true; changed; {
		changed = t.grantWaiting()
		if !changed {
			changed = t.refuseDeadlocked()
		}
	}
}

// grantWaiting goes through the queue once, and reports whether it granted any request.
func (t *turnQueue) grantWaiting() bool {
	var remaining, ahead []*turn
	for _, wanted := range t.waiting {
		// A request that waits for a daemon holds nobody up, since the daemon may be waiting for those behind it.
		if daemon := t.blockingDaemon(wanted); daemon != nil {
			remaining = append(remaining, wanted)
			wanted.reportWait("waiting for its turn at " + wanted.describeConflict(daemon) + " until it is stopped")
			continue
		}
		other := t.firstHolder(wanted.conflictsWith)
		if other == nil && t.held[wanted.owner] == nil {
			if i := slices.IndexFunc(ahead, wanted.conflictsWith); i >= 0 {
				other = ahead[i]
			}
		}
		if other == nil {
			t.grant(wanted)
			continue
		}
		remaining, ahead = append(remaining, wanted), append(ahead, wanted)
		// The message does not name the holder, or every waiter would send a report whenever that changes.
		if path, ok := wanted.overlap(other); ok {
			wanted.reportWait("waiting for its turn at " + path + ", which raw_exec gives to one task at a time")
		} else {
			wanted.reportWait("waiting for its turn at the host's paths, which raw_exec gives to one task of several containers at a time")
		}
	}
	given := len(remaining) < len(t.waiting)
	t.waiting = remaining
	return given
}

// blockingDaemon returns a live daemon that holds what a request needs, or nil.
func (t *turnQueue) blockingDaemon(wanted *turn) *turn {
	return t.firstHolder(func(held *turn) bool { return held.isLiveDaemon() && wanted.conflictsWith(held) })
}

// firstHolder returns the oldest holder that fits, so that a waiter's message stays the same.
func (t *turnQueue) firstHolder(fits func(*turn) bool) (first *turn) {
	for _, held := range t.held {
		if (first == nil || held.owner < first.owner) && fits(held) {
			first = held
		}
	}
	return first
}

// grant adds a request's paths to those that its allocation holds, and wakes its job.
func (t *turnQueue) grant(wanted *turn) {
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

// reportWait replaces any reason that has not been read. The caller holds the lock, and so is the only sender.
func (a *turn) reportWait(reason string) {
	if reason != a.lastReason {
		chans.Take(a.reasons)
		a.lastReason = reason
		a.reasons <- reason
	}
}

// conflictsWith reports whether two turns cannot be held at once.
func (a *turn) conflictsWith(b *turn) bool {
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
// so it assumes that the daemon waits for its whole workflow.

// isLiveDaemon reports whether a turn is that of a daemon which has not been stopped.
func (a *turn) isLiveDaemon() bool { return a.daemon != nil && !chans.IsClosed(a.daemon) }

// describeConflict says what a request needs that a daemon holds.
func (a *turn) describeConflict(daemon *turn) string {
	if path, ok := a.overlap(daemon); ok {
		return fmt.Sprintf("%s, which the daemon %s holds", path, daemon.name)
	}
	return fmt.Sprintf("%s and the one turn for tasks of several containers, which the daemon %s holds", a.paths[0], daemon.name)
}

// refuseDeadlocked refuses the latest request that waits for a daemon which in turn waits for it. It reports whether there was one.
func (t *turnQueue) refuseDeadlocked() bool {
	awaited := map[*turn]map[*turn]bool{}
	for _, held := range t.held {
		if held.isLiveDaemon() {
			awaited[held] = t.allBlockers(held)
		}
	}
	for i, wanted := range slices.Backward(t.waiting) {
		for daemon, blockers := range awaited {
			if blockers[wanted] && wanted.conflictsWith(daemon) {
				t.waiting = slices.Delete(t.waiting, i, i+1)
				wanted.answer <- fmt.Errorf("the task needs %s, and that is not stopped while the task waits: "+
					"raw_exec gives a path to one task at a time, so use another path, or the exec driver", wanted.describeConflict(daemon))
				return true
			}
		}
	}
	return false
}

// allBlockers returns the turns and requests that a holder waits for, however indirectly.
func (t *turnQueue) allBlockers(holder *turn) map[*turn]bool {
	awaited := map[*turn]bool{}
	for next := []*turn{holder}; len(next) > 0; next = next[1:] {
		for _, other := range t.blockers(next[0]) {
			if !awaited[other] {
				awaited[other] = true
				next = append(next, other)
			}
		}
	}
	return awaited
}

// blockers returns what a turn waits for directly. A holder waits for its allocation's other requests, and a daemon for its
// workflow's too. A request waits for the conflicting holders, and for the conflicting requests ahead of it.
func (t *turnQueue) blockers(a *turn) (found []*turn) {
	if t.held[a.owner] == a {
		for _, wanted := range t.waiting {
			if wanted.owner == a.owner || (wanted.workflow == a.workflow && a.isLiveDaemon()) {
				found = append(found, wanted)
			}
		}
		return found
	}
	for _, held := range t.held {
		if a.conflictsWith(held) {
			found = append(found, held)
		}
	}
	if t.held[a.owner] != nil {
		return found
	}
	for _, ahead := range t.waiting[:slices.Index(t.waiting, a)] {
		if a.conflictsWith(ahead) && t.blockingDaemon(ahead) == nil {
			found = append(found, ahead)
		}
	}
	return found
}
