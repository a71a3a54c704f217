package scheduler

import (
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// contest has the pass look for grants that a lock can make.
func (p *pass) contest(lock string) {
	if old := p.Draft.Contest(lock); old == nil || !old.Due {
		p.Draft.Put(&structs.Contest{Lock: lock, Due: true})
	}
}

// grant hands out free permits. It runs after all that can release one and before placement,
// so a release, the grant and the start of the next task are one plan.
func (p *pass) grant() {
	for granted := false; ; granted = true {
		waiter := p.nextGrant()
		if waiter == nil {
			return
		}
		if granted && p.Spent() {
			p.grantLater()
			return
		}
		p.Cluster.LockTurn = waiter.Queue.Name
		if !p.change(waiter.Workflow, func(r *run) { r.admitWaiter(r.step(waiter.Step)) }) {
			p.Draft.Delete(waiter) // a workflow that cannot even be ended must not block the queue
			return
		}
	}
}

// grantLater leaves the contests to the next pass.
func (p *pass) grantLater() {
	for _, contest := range slices.Collect(state.All[*structs.Contest](p.Draft.Reader)) {
		p.contest(contest.Lock)
		p.More = true
	}
}

func (r *run) admitWaiter(s *structs.Step) {
	r.expire(s)
	if r.haltOf(s) == nil {
		r.result.Waits.ForLocks = append(r.result.Waits.ForLocks, r.Now.Sub(s.Place.Since))
		r.take(s, r.locksNamed(s.Locks))
		r.dequeue(s)
		r.admit(s, structs.TopSeq)
	}
	r.visit(s)
}

// nextGrant returns a waiter that can have all its locks, taking the locks in turn, and closes the contests that are over.
func (p *pass) nextGrant() *structs.Waiter {
	contests := slices.Collect(state.All[*structs.Contest](p.Draft.Reader))
	turn := max(slices.IndexFunc(contests, func(c *structs.Contest) bool { return c.Lock > p.Cluster.LockTurn }), 0)
	reserving := false
	for _, contest := range slices.Concat(contests[turn:], contests[:turn]) {
		lock := p.Draft.Lock(contest.Lock)
		if lock == nil {
			p.Draft.Delete(contest)
			continue
		}
		waiter, passedOver := p.firstInLine(lock)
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
		return p.firstOfHolders()
	}
	return nil
}

// firstInLine returns the first waiter of a lock that can have all its locks. One that cannot has a permit kept for it,
// so no more waiters are looked at than there are free permits.
func (p *pass) firstInLine(lock *structs.Lock) (first *structs.Waiter, passedOver bool) {
	free := lock.Free()
	if free == 0 {
		return nil, false
	}
	for waiter := range p.Draft.Contenders(lock) {
		if waiter == nil {
			passedOver = true
			continue
		}
		if p.canTake(waiter, func(other *structs.Lock) bool {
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
func (p *pass) firstOfHolders() (first *structs.Waiter) {
	seen := map[structs.WorkflowID]bool{}
	for holder := range state.All[*structs.Holder](p.Draft.Reader) {
		if seen[holder.Workflow] {
			continue
		}
		seen[holder.Workflow] = true
		for head := range p.Draft.LockSetHeads(holder.Workflow) {
			if (first == nil || head.Before(first)) && p.Draft.CanStart(head.Workflow) && p.canTake(head, func(*structs.Lock) bool { return true }) {
				first = head.InQueueOf(p.Draft.Step(head.Workflow, head.Step).Locks[0])
			}
		}
	}
	return first
}

// canTake reports whether each lock of a waiter has a free permit that it may have.
func (p *pass) canTake(waiter *structs.Waiter, mayHave func(*structs.Lock) bool) bool {
	locks := p.locksNamed(p.Draft.Step(waiter.Workflow, waiter.Step).Locks)
	return !slices.ContainsFunc(locks, func(lock structs.Lock) bool { return lock.Free() == 0 }) &&
		!slices.ContainsFunc(locks, func(lock structs.Lock) bool { return !mayHave(&lock) })
}
