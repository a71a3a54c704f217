package locking

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Contest has the pass look for grants that a lock can make.
func Contest(p *planning.Context, lock string) {
	if old := p.Draft.Contest(lock); old == nil || !old.Due {
		p.Draft.Put(&structs.Contest{Lock: lock, Due: true})
	}
}

// GrantLater leaves the contests to the next pass.
func GrantLater(p *planning.Context) {
	for _, c := range slices.Collect(state.All[*structs.Contest](p.Draft.Reader)) {
		Contest(p, c.Lock)
		p.More = true
	}
}

// NextGrant returns a waiter that can have all its locks, taking the locks in turn, and closes the contests that are over.
func NextGrant(p *planning.Context) *structs.Waiter {
	contests := slices.Collect(state.All[*structs.Contest](p.Draft.Reader))
	turn := max(slices.IndexFunc(contests, func(c *structs.Contest) bool { return c.Lock > p.Cluster.LockTurn }), 0)
	reserving := false
	for _, contest := range slices.Concat(contests[turn:], contests[:turn]) {
		lock := p.Draft.Lock(contest.Lock)
		if lock == nil {
			p.Draft.Delete(contest)
			continue
		}
		waiter, passedOver := firstInLine(p, lock)
		switch {
		case waiter != nil:
			return waiter
		case !lock.Short() && !passedOver:
			// Whoever still waits here is held up by another lock, whose release will find it.
			p.Draft.Delete(contest)
		case contest.Due:
			p.Draft.Put(&structs.Contest{Lock: lock.Name})
		}
		reserving = reserving || lock.Short()
	}
	if reserving {
		return firstOfHolders(p)
	}
	return nil
}

// firstInLine returns the first waiter of a lock that can have all its locks. One that cannot has a permit kept for it,
// so no more waiters are looked at than there are free permits.
func firstInLine(p *planning.Context, lock *structs.Lock) (first *structs.Waiter, passedOver bool) {
	free := lock.Free()
	if free == 0 {
		return nil, false
	}
	for waiter := range p.Draft.Contenders(lock) {
		if waiter == nil {
			passedOver = true
			continue
		}
		if canTake(p, waiter, func(other *structs.Lock) bool {
			return other.Name == lock.Name || p.Draft.KeptFrom(other, waiter) == nil
		}) {
			return waiter, passedOver
		}
		free--
		if free == 0 {
			break
		}
	}
	return nil, passedOver
}

// firstOfHolders returns the first waiter that only kept permits hold up, and whose workflow already holds a lock.
// It may take them, since those for whom they are kept may be waiting for that workflow.
func firstOfHolders(p *planning.Context) (first *structs.Waiter) {
	seen := map[structs.WorkflowID]bool{}
	for holder := range state.All[*structs.Holder](p.Draft.Reader) {
		if seen[holder.Workflow] {
			continue
		}
		seen[holder.Workflow] = true
		for head := range p.Draft.LockSetHeads(holder.Workflow) {
			if (first == nil || head.Before(first)) && p.Draft.CanStart(head.Workflow) && canTake(p, head, func(*structs.Lock) bool { return true }) {
				first = head.InQueueOf(p.Draft.Step(head.Workflow, head.Step).Locks[0])
			}
		}
	}
	return first
}

// canTake reports whether each lock of a waiter has a free permit that it may have.
func canTake(p *planning.Context, waiter *structs.Waiter, mayHave func(*structs.Lock) bool) bool {
	locks := Copies(p, p.Draft.Step(waiter.Workflow, waiter.Step).Locks)
	return !slices.ContainsFunc(locks, func(lock structs.Lock) bool { return lock.Free() == 0 }) &&
		!slices.ContainsFunc(locks, func(lock structs.Lock) bool { return !mayHave(&lock) })
}

// Copies returns copies of locks that are in use.
func Copies(p *planning.Context, names []string) []structs.Lock {
	locks := make([]structs.Lock, len(names))
	for i, name := range names {
		locks[i] = *p.Draft.Lock(name)
	}
	return locks
}

// Put stores a lock, or drops its row if that says nothing that is not known otherwise.
func Put(p *planning.Context, lock structs.Lock) {
	if _, kind, _ := structs.SplitLockName(lock.Name); lock.Holders+lock.Waiting > 0 || (kind == structs.LockDatabase && !lock.Mutex) {
		p.Draft.Put(&lock)
	} else {
		p.Draft.Delete(&lock)
	}
}
