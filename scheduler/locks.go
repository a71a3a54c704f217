package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/locking"
	"github.com/weirflow/weir/structs"
)

// lock reports whether a step has all the locks that it needs. If not, it now waits for them, or is being ended
// because it could never have them.
func (r *run) lock(s *structs.Step) bool {
	if s.Locked || r.isAttempt(s) {
		return true
	}
	locks, err := r.locksOf(s)
	if err == nil && !slices.ContainsFunc(locks, isContested) {
		r.take(s, locks)
		return true
	}
	if err == nil && s.Kind == structs.KindPod {
		_, err = r.startClocks(s)
	}
	switch {
	case err == nil:
		r.joinLockQueues(s, locks)
	case s.Kind == structs.KindTop:
		r.halt(s, structs.Halt{Mode: structs.HaltTerminate, Message: planning.Clip(err.Error())})
	default:
		r.finish(s, structs.PhaseError, err.Error())
	}
	return false
}

// isContested reports whether a newcomer must queue, since a lock has no permit beyond those that its waiters want.
func isContested(lock structs.Lock) bool { return lock.Free() <= lock.Waiting }

// locksOf returns the locks that a step needs, as they are now, and names them in the step.
func (r *run) locksOf(s *structs.Step) ([]structs.Lock, error) {
	locks, err := r.eval().Locks(s)
	if err != nil {
		return nil, err
	}
	s.Locks = nil
	for i := range locks {
		locks[i], err = r.catalog.FindLock(locks[i])
		if err != nil {
			return nil, err
		}
		if holder := r.holderAround(s, &locks[i]); holder != nil {
			return nil, fmt.Errorf("it needs the mutex %s, which %s holds around it; locks are not re-entrant", locks[i].Name, r.header.DisplayName(holder))
		}
		s.Locks = append(s.Locks, locks[i].Name)
	}
	return locks, nil
}

// holderAround returns the step that holds a mutex and cannot end before s does, or nil.
func (r *run) holderAround(s *structs.Step, lock *structs.Lock) *structs.Step {
	for lock.Mutex && lock.Holders > 0 && s.Parent != 0 {
		// An owner does not wait for its hooks to give up its locks.
		waits := s.Role == structs.RoleChild
		s = r.peek(s.Parent)
		if waits && s.Locked && slices.Contains(s.Locks, lock.Name) {
			return s
		}
	}
	return nil
}

// take gives a step a permit of each of its locks.
func (r *run) take(s *structs.Step, locks []structs.Lock) {
	for _, lock := range locks {
		lock.Holders++
		locking.Put(r.Context, lock)
		r.Draft.Put(&structs.Holder{Lock: lock.Name, Workflow: r.header.ID, Step: s.Seq, Since: r.Now})
	}
	s.Locked = len(locks) > 0
	r.header.Locks += len(locks)
}

// unlock gives back a step's permits. The grants that this allows are made later in the same pass.
func (r *run) unlock(s *structs.Step) {
	if s.Locked {
		for _, lock := range locking.Copies(r.Context, s.Locks) {
			lock.Holders--
			locking.Put(r.Context, lock)
			r.Draft.Delete(&structs.Holder{Lock: lock.Name, Workflow: r.header.ID, Step: s.Seq})
			if lock.Free() > 0 && isContested(lock) {
				locking.Contest(r.Context, lock.Name)
			}
		}
		r.header.Locks -= len(s.Locks)
	}
	s.Locks, s.Locked = nil, false
}

func (r *run) joinLockQueues(s *structs.Step, locks []structs.Lock) {
	set := structs.Queue{Kind: structs.QueueLockSet, Workflow: r.header.ID, Name: strings.Join(s.Locks, "\n")}
	r.enqueue(s, structs.Waiter{Queue: set, Priority: r.header.Priority})
	first := locks[slices.IndexFunc(locks, isContested)]
	s.Message = planning.Clip(fmt.Sprintf("Waiting for %s lock. Lock status: 0/%d", first.Name, first.Limit))
	if s.Kind == structs.KindTop {
		r.header.Message = s.Message
	}
	for _, lock := range locks {
		lock.Waiting++
		locking.Put(r.Context, lock)
		r.Draft.Put(s.Place.InQueueOf(lock.Name))
		if lock.Short() {
			locking.Contest(r.Context, lock.Name)
		}
	}
}

func (r *run) leaveLockQueues(s *structs.Step) {
	for _, lock := range locking.Copies(r.Context, s.Locks) {
		lock.Waiting--
		locking.Put(r.Context, lock)
		r.Draft.Delete(s.Place.InQueueOf(lock.Name))
	}
}

// grant hands out free permits. It runs after all that can release one and before placement,
// so a release, the grant and the start of the next task are one plan.
func (p *pass) grant() {
	for granted := false; ; granted = true {
		waiter := locking.NextGrant(p.Context)
		if waiter == nil {
			return
		}
		if granted && p.Spent() {
			locking.GrantLater(p.Context)
			return
		}
		p.Cluster.LockTurn = waiter.Queue.Name
		if !p.change(waiter.Workflow, func(r *run) { r.admitWaiter(r.step(waiter.Step)) }) {
			p.Draft.Delete(waiter) // a workflow that cannot even be ended must not block the queue
			return
		}
	}
}

func (r *run) admitWaiter(s *structs.Step) {
	r.expire(s)
	if r.haltOf(s) == nil {
		r.result.Waits.ForLocks = append(r.result.Waits.ForLocks, r.Now.Sub(s.Place.Since))
		r.take(s, locking.Copies(r.Context, s.Locks))
		r.dequeue(s)
		r.admit(s, structs.TopSeq)
	}
	r.visit(s)
}
