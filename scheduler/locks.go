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
func (tx *txn) lock(s *structs.Step) bool {
	if s.Locked || tx.isAttempt(s) {
		return true
	}
	locks, err := tx.locksOf(s)
	if err == nil && !slices.ContainsFunc(locks, isContested) {
		tx.take(s, locks)
		return true
	}
	if err == nil && s.Kind == structs.KindPod {
		_, err = tx.startClocks(s)
	}
	switch {
	case err == nil:
		tx.joinLockQueues(s, locks)
	case s.Kind == structs.KindTop:
		tx.halt(s, structs.Halt{Mode: structs.HaltTerminate, Message: planning.Clip(err.Error())})
	default:
		tx.finish(s, structs.PhaseError, err.Error())
	}
	return false
}

// isContested reports whether a newcomer must queue, since a lock has no permit beyond those that its waiters want.
func isContested(lock structs.Lock) bool { return lock.Free() <= lock.Waiting }

// locksOf returns the locks that a step needs, as they are now, and names them in the step.
func (tx *txn) locksOf(s *structs.Step) ([]structs.Lock, error) {
	locks, err := tx.eval().Locks(s)
	if err != nil {
		return nil, err
	}
	s.Locks = nil
	for i := range locks {
		locks[i], err = tx.catalog.FindLock(locks[i])
		if err != nil {
			return nil, err
		}
		if holder := tx.holderAround(s, &locks[i]); holder != nil {
			return nil, fmt.Errorf("it needs the mutex %s, which %s holds around it; locks are not re-entrant", locks[i].Name, tx.header.DisplayName(holder))
		}
		s.Locks = append(s.Locks, locks[i].Name)
	}
	return locks, nil
}

// holderAround returns the step that holds a mutex and cannot end before s does, or nil.
func (tx *txn) holderAround(s *structs.Step, lock *structs.Lock) *structs.Step {
	for lock.Mutex && lock.Holders > 0 && s.Parent != 0 {
		// An owner does not wait for its hooks to give up its locks.
		waits := s.Role == structs.RoleChild
		s = tx.read(s.Parent)
		if waits && s.Locked && slices.Contains(s.Locks, lock.Name) {
			return s
		}
	}
	return nil
}

// take gives a step a permit of each of its locks.
func (tx *txn) take(s *structs.Step, locks []structs.Lock) {
	for _, lock := range locks {
		lock.Holders++
		locking.Put(tx.Context, lock)
		tx.Draft.Put(&structs.Holder{Lock: lock.Name, Workflow: tx.header.ID, Step: s.Seq, Since: tx.Now})
	}
	s.Locked = len(locks) > 0
	tx.header.Locks += len(locks)
}

// unlock gives back a step's permits. The grants that this allows are made later in the same pass.
func (tx *txn) unlock(s *structs.Step) {
	if s.Locked {
		for _, lock := range locking.Copies(tx.Context, s.Locks) {
			lock.Holders--
			locking.Put(tx.Context, lock)
			tx.Draft.Delete(&structs.Holder{Lock: lock.Name, Workflow: tx.header.ID, Step: s.Seq})
			if lock.Free() > 0 && isContested(lock) {
				locking.Contest(tx.Context, lock.Name)
			}
		}
		tx.header.Locks -= len(s.Locks)
	}
	s.Locks, s.Locked = nil, false
}

func (tx *txn) joinLockQueues(s *structs.Step, locks []structs.Lock) {
	set := structs.Queue{Kind: structs.QueueLockSet, Workflow: tx.header.ID, Name: strings.Join(s.Locks, "\n")}
	tx.enqueue(s, structs.Waiter{Queue: set, Priority: tx.header.Priority})
	first := locks[slices.IndexFunc(locks, isContested)]
	s.Message = planning.Clip(fmt.Sprintf("Waiting for %s lock. Lock status: 0/%d", first.Name, first.Limit))
	if s.Kind == structs.KindTop {
		tx.header.Message = s.Message
	}
	for _, lock := range locks {
		lock.Waiting++
		locking.Put(tx.Context, lock)
		tx.Draft.Put(s.Place.InQueueOf(lock.Name))
		if lock.Short() {
			locking.Contest(tx.Context, lock.Name)
		}
	}
}

func (tx *txn) leaveLockQueues(s *structs.Step) {
	for _, lock := range locking.Copies(tx.Context, s.Locks) {
		lock.Waiting--
		locking.Put(tx.Context, lock)
		tx.Draft.Delete(s.Place.InQueueOf(lock.Name))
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
		if !p.transact(waiter.Workflow, func(tx *txn) { tx.admitWaiter(tx.edit(waiter.Step)) }) {
			p.Draft.Delete(waiter) // a workflow that cannot even be ended must not block the queue
			return
		}
	}
}

func (tx *txn) admitWaiter(s *structs.Step) {
	tx.expire(s)
	if tx.haltOf(s) == nil {
		tx.result.Waits.ForLocks = append(tx.result.Waits.ForLocks, tx.Now.Sub(s.Place.Since))
		tx.take(s, locking.Copies(tx.Context, s.Locks))
		tx.dequeue(s)
		tx.admit(s, structs.TopSeq)
	}
	tx.visit(s)
}
