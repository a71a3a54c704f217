package invariant

import (
	"reflect"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// checkLocks checks each lock's counters against its holders and its queue.
func (c *checker) checkLocks() {
	for holder := range state.All[*structs.Holder](c.Reader) {
		c.permits[holder.Workflow]++
		if s := c.Step(holder.Workflow, holder.Step); s == nil || !s.Locked || !slices.Contains(s.Locks, holder.Lock) || c.Lock(holder.Lock) == nil {
			c.breach("the lock %s is held by step %d of workflow %d, which does not know of it", holder.Lock, holder.Step, holder.Workflow)
		}
	}
	for lock := range c.Locks("") {
		holders, waiting := len(slices.Collect(c.Holders(lock))), len(slices.Collect(c.Waiters(lock.Queue())))
		if holders != lock.Holders || waiting != lock.Waiting {
			c.breach("the lock %s counts %d holders and %d waiters, but has %d and %d", lock.Name, lock.Holders, lock.Waiting, holders, waiting)
		}
		if lock.Mutex && holders > 1 {
			c.breach("the mutex %s has %d holders", lock.Name, holders)
		}
	}
	for contest := range state.All[*structs.Contest](c.Reader) {
		if contest.Due {
			return // The scheduler has grants still to make.
		}
	}
	c.checkIdlePermits()
}

// checkIdlePermits finds a waiter that could have all its locks. It scans whole queues, independently of the scheduler's shortcuts.
func (c *checker) checkIdlePermits() {
	type step struct {
		workflow structs.WorkflowID
		seq      structs.Seq
	}
	// usable counts the locks of which a step could have a permit. One whose workflow holds a lock may overtake; see package locking.
	usable := map[step]int{}
	for lock := range c.Locks("") {
		ahead := 0
		for w := range c.Waiters(lock.Queue()) {
			header, s := c.Workflow(w.Workflow), c.Step(w.Workflow, w.Step)
			if header == nil || s == nil || !c.CanStart(w.Workflow) {
				continue
			}
			if key := (step{w.Workflow, w.Step}); ahead < lock.Free() || (lock.Free() > 0 && header.Locks > 0) {
				usable[key]++
				if usable[key] == len(s.Locks) {
					c.breach("%s%s waits for %v, though each has a permit that it could use", header.Name, s.Path, s.Locks)
				}
			}
			ahead++
		}
	}
}

// waitsIn reports whether a waiter's row belongs to the step.
func waitsIn(s *structs.Step, w *structs.Waiter) bool {
	if w.Queue.Kind == structs.QueueWatchers {
		return s.Hooks > 0 && !s.Phase.Finished() // a finished step has left the queue
	}
	if s.Waiter != nil && w.Queue.Kind == structs.QueueLock {
		return slices.Contains(s.Locks, w.Queue.Name) && *s.Waiter.InQueueOf(w.Queue.Name) == *w
	}
	return reflect.DeepEqual(s.Waiter, w)
}

// checkPermits checks that a step has a holder's or a waiter's row for each of its locks.
func (w *workflowChecker) checkPermits(s *structs.Step) {
	for _, lock := range s.Locks {
		switch {
		case s.Locked && !w.Has(&structs.Holder{Lock: lock, Workflow: s.Workflow, Step: s.Seq}):
			w.breach(s, "is not among the holders of %s", lock)
		case !s.Locked && s.Stage == structs.StageOpen:
			w.breach(s, "runs without %s", lock)
		case !s.Locked && s.Waiter != nil && !w.Has(s.Waiter.InQueueOf(lock)):
			w.breach(s, "is missing from the queue of %s", lock)
		}
	}
}
