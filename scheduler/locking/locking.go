// Package locking decides which waiter gets a lock's free permits next. Start with NextGrant.
//
// A step takes all its locks at once or none. A waiter that is held up by another lock has a permit reserved for it,
// so later ones cannot starve it. A release only marks its lock as contested, and grants follow later in the pass.
package locking

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Contest marks a lock that may have a permit to grant.
func Contest(ctx *planning.Context, lock string) {
	if old := ctx.Draft.Contest(lock); old == nil || !old.Due {
		ctx.Draft.Put(&structs.Contest{Lock: lock, Due: true})
	}
}

// GrantLater asks for another pass to look at every contested lock.
func GrantLater(ctx *planning.Context) {
	for _, contest := range slices.Collect(state.All[*structs.Contest](ctx.Draft.Reader)) {
		Contest(ctx, contest.Lock)
		ctx.More = true
	}
}

// NextGrant returns a waiter that can have all its locks now, or nil. The contested locks take turns,
// and those that have nothing more to grant lose their mark.
func NextGrant(ctx *planning.Context) *structs.Waiter {
	draft := ctx.Draft
	contests := slices.Collect(state.All[*structs.Contest](draft.Reader))
	turn := max(slices.IndexFunc(contests, func(c *structs.Contest) bool { return c.Lock > ctx.Cluster.LockTurn }), 0)
	anyReserved := false
	for _, contest := range slices.Concat(contests[turn:], contests[:turn]) {
		lock := draft.Lock(contest.Lock)
		if lock == nil {
			draft.Delete(contest)
			continue
		}
		waiter, passedOver := firstInQueue(draft, lock)
		switch {
		case waiter != nil:
			return waiter
		case !lock.Short() && !passedOver:
			// Whoever still waits here is held up by another lock, and that lock's release will find it.
			draft.Delete(contest)
		case contest.Due:
			draft.Put(&structs.Contest{Lock: lock.Name})
		}
		anyReserved = anyReserved || lock.Short()
	}
	if anyReserved {
		return firstOfHolders(draft)
	}
	return nil
}

// firstInQueue returns the first waiter of a lock that can have all its locks. Each one before it has a permit reserved,
// so it looks at no more waiters than there are free permits. passedOver is set if it left out a workflow that could
// not use a permit now.
func firstInQueue(draft *state.Draft, lock *structs.Lock) (first *structs.Waiter, passedOver bool) {
	free := lock.Free()
	if free == 0 {
		return nil, false
	}
	for waiter := range draft.Contenders(lock) {
		if waiter == nil {
			passedOver = true
			continue
		}
		locks := Copies(draft, draft.Step(waiter.Workflow, waiter.Step).Locks)
		reserved := func(other structs.Lock) bool { return other.Name != lock.Name && draft.KeptFrom(&other, waiter) != nil }
		if allFree(locks) && !slices.ContainsFunc(locks, reserved) {
			return waiter, passedOver
		}
		free--
		if free == 0 {
			break
		}
	}
	return nil, passedOver
}

// firstOfHolders returns the first waiter that is blocked only by reserved permits, and whose workflow already holds a lock.
// It may take those permits, since the waiters for which they are reserved may be waiting for its workflow.
func firstOfHolders(draft *state.Draft) (first *structs.Waiter) {
	seen := map[structs.WorkflowID]bool{}
	for holder := range state.All[*structs.Holder](draft.Reader) {
		if seen[holder.Workflow] {
			continue
		}
		seen[holder.Workflow] = true
		for head := range draft.LockSetHeads(holder.Workflow) {
			names := draft.Step(head.Workflow, head.Step).Locks
			if (first == nil || head.Before(first)) && draft.CanStart(head.Workflow) && allFree(Copies(draft, names)) {
				first = head.InQueueOf(names[0])
			}
		}
	}
	return first
}

func allFree(locks []structs.Lock) bool {
	return !slices.ContainsFunc(locks, func(lock structs.Lock) bool { return lock.Free() == 0 })
}

// Copies returns copies of the rows of locks that are in use.
func Copies(draft *state.Draft, names []string) []structs.Lock {
	locks := make([]structs.Lock, len(names))
	for i, name := range names {
		locks[i] = *draft.Lock(name)
	}
	return locks
}

// Put stores a lock. An unused one needs no row, unless it is a database semaphore, whose limit is kept nowhere else.
func Put(ctx *planning.Context, lock structs.Lock) {
	_, kind, _ := structs.SplitLockName(lock.Name)
	ctx.PutOrDelete(&lock, lock.Holders+lock.Waiting > 0 || (kind == structs.LockDatabase && !lock.Mutex))
}
