package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/locking"
	"github.com/weirflow/weir/structs"
)

// This file is a step's side of mutexes and semaphores. The package locking decides whose turn it is.

// acquireLocks reports whether a step has all the locks that it needs. If not, it now waits for them,
// or is being ended because it could never have them.
func (tx *txn) acquireLocks(s *structs.Step) bool {
	if s.Locked || tx.isAttempt(s) {
		return true
	}
	locks, err := tx.resolveLocks(s)
	if err == nil && !slices.ContainsFunc(locks, mustQueue) {
		tx.holdLocks(s, locks, 1)
		return true
	}
	if err == nil && s.Kind == structs.KindPod {
		_, err = tx.startTimeouts(s) // The wait for locks counts against them.
	}
	switch {
	case err == nil:
		tx.joinLockQueues(s, locks)
	case s.Kind == structs.KindTop:
		tx.halt(s, structs.Halt{Mode: structs.HaltTerminate, Message: planning.Clip(err.Error())})
	default:
		tx.finishWithError(s, err)
	}
	return false
}

// mustQueue reports whether a lock has no permit for a newcomer, beyond those that its waiters want.
func mustQueue(lock structs.Lock) bool { return lock.Free() <= lock.Waiting }

// resolveLocks returns copies of the locks that a step needs, and stores their names in the step.
func (tx *txn) resolveLocks(s *structs.Step) ([]structs.Lock, error) {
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
		if holder := tx.enclosingHolder(s, &locks[i]); holder != nil {
			return nil, fmt.Errorf("it needs the mutex %s, which %s holds around it; locks are not re-entrant", locks[i].Name, tx.header.DisplayName(holder))
		}
		s.Locks = append(s.Locks, locks[i].Name)
	}
	return locks, nil
}

// enclosingHolder returns the step that holds a mutex and cannot release it before s ends, or nil.
func (tx *txn) enclosingHolder(s *structs.Step, lock *structs.Lock) *structs.Step {
	for lock.Mutex && lock.Holders > 0 && s.Parent != 0 {
		isChild := s.Role == structs.RoleChild // An owner releases its locks without waiting for its hooks.
		s = tx.read(s.Parent)
		if isChild && s.Locked && slices.Contains(s.Locks, lock.Name) {
			return s
		}
	}
	return nil
}

// holdLocks gives a step a permit of each lock, or with -1 takes them back. grantLocks hands them on later in the same pass.
func (tx *txn) holdLocks(s *structs.Step, locks []structs.Lock, n int) {
	for _, lock := range locks {
		lock.Holders += n
		locking.Put(tx.Context, lock)
		tx.PutOrDelete(&structs.Holder{Lock: lock.Name, Workflow: tx.header.ID, Step: s.Seq, Since: tx.Now}, n > 0)
		if n < 0 && lock.Free() > 0 && mustQueue(lock) {
			locking.Contest(tx.Context, lock.Name)
		}
	}
	s.Locked = n > 0 && len(locks) > 0
	tx.header.Locks += n * len(locks)
}

// joinLockQueues queues a step for its set of locks, and tells users which one it waits for.
func (tx *txn) joinLockQueues(s *structs.Step, locks []structs.Lock) {
	set := structs.Queue{Kind: structs.QueueLockSet, Workflow: tx.header.ID, Name: strings.Join(s.Locks, "\n")}
	tx.enqueue(s, structs.Waiter{Queue: set, Priority: tx.header.Priority})
	first := locks[slices.IndexFunc(locks, mustQueue)]
	s.Message = planning.Clip(fmt.Sprintf("Waiting for %s lock. Lock status: 0/%d", first.Name, first.Limit))
	if s.Kind == structs.KindTop {
		tx.header.Message = s.Message
	}
	tx.awaitLocks(s, locks, 1)
}

// awaitLocks puts a queued step in the queue of each lock, with the same rank, or with -1 takes it out.
func (tx *txn) awaitLocks(s *structs.Step, locks []structs.Lock, n int) {
	for _, lock := range locks {
		lock.Waiting += n
		locking.Put(tx.Context, lock)
		tx.PutOrDelete(s.Waiter.InQueueOf(lock.Name), n > 0)
		if n > 0 && lock.Short() {
			locking.Contest(tx.Context, lock.Name)
		}
	}
}

// grantLocks hands out free permits. It runs after all that can release one and before placement,
// so a release, the grant and the start of the next task are one plan.
func (p *pass) grantLocks() {
	for grantedAny := false; ; grantedAny = true {
		waiter := locking.NextGrant(p.Context)
		if waiter == nil {
			return
		}
		if grantedAny && p.Spent() {
			locking.GrantLater(p.Context)
			return
		}
		p.Cluster.LockTurn = waiter.Queue.Name
		if ok := p.serveWaiter(waiter, (*txn).grant); !ok {
			return
		}
	}
}

// grant gives a waiting step its locks, unless its time has run out or it has been halted.
func (tx *txn) grant(s *structs.Step) {
	tx.expireDeadlines(s)
	if tx.haltOf(s) == nil {
		tx.result.Waits.ForLocks = append(tx.result.Waits.ForLocks, tx.Now.Sub(s.Waiter.Since))
		tx.holdLocks(s, locking.Copies(tx.Draft, s.Locks), 1)
		tx.dequeue(s)
		tx.admit(s, structs.TopSeq)
	}
	tx.visit(s)
}
