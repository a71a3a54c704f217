// Package memory bounds the memory that users' requests take on one agent, for their replies and for parsing their files.
//
// An agent has one Budget. Whoever takes a request in, over HTTP or from another agent, opens an Account and puts it in the
// request's context. Code that is about to use much memory calls Need, which waits for room. The amounts are estimates.
// The calls of nodes and of the servers themselves have no account, so they never wait. Start with Account.Need.
package memory

import (
	"slices"
	"sync"

	"github.com/weirflow/weir/structs/limits"
)

const (
	// FreeBytes is how much any request may use without being counted.
	FreeBytes = 256 << 10
	// modestBytes is the size of a request above which it must leave a quarter of the budget to smaller ones.
	modestBytes = 4 << 20
	// memoryShare is the part of the agent's memory that a budget may be.
	memoryShare = 8
)

// Budget is the memory for all requests together. One request at a time may overdraw it, by any amount. That lets a request run
// that is larger than the budget, and it rules out deadlock among requests that wait for more while they hold some.
type Budget struct {
	limit limits.Limit
	// agentBytes is all the memory that the agent may use.
	agentBytes int

	mu sync.Mutex
	// used sums what the accounts hold, and shares does so for each owner. Both leave out the overdrawn account.
	used      int
	shares    map[owner]int
	overdrawn *Account
	// waiters are in the order of their arrival.
	waiters []*waiter
	// stalled has the accounts whose readers have taken nothing for limits.SlowReaderTimeout.
	stalled map[*Account]bool
	// refused and cut count the requests that have waited in vain, and those that were ended for stalling.
	refused, cut int
}

// owner is a token or a namespace. Neither may hold more than half of the budget.
type owner struct{ token, namespace string }

// waiter is a call of Need. granted is closed once its account holds the bytes.
type waiter struct {
	account *Account
	bytes   int
	granted chan struct{}
}

// NewBudget returns the budget of an agent that may use agentBytes of memory in all.
func NewBudget(agentBytes int) *Budget {
	limit := limits.RequestMemory
	limit.Max = min(limit.Max, agentBytes/memoryShare)
	return &Budget{limit: limit, agentBytes: agentBytes, shares: map[owner]int{}, stalled: map[*Account]bool{}}
}

// Usage is the state of a budget. Held may be above Limit, by one request. Refused and Cut only rise.
type Usage struct{ Limit, Held, Waiting, Refused, Cut int }

func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	u := Usage{Limit: b.limit.Max, Held: b.used, Waiting: len(b.waiters), Refused: b.refused, Cut: b.cut}
	if b.overdrawn != nil {
		u.Held += b.overdrawn.held
	}
	return u
}

// grant raises what an account holds to bytes, if there is room or the overdraft is free. It reports whether it did.
func (b *Budget) grant(a *Account, bytes int) bool {
	if a.held == 0 {
		a.owners = a.claimed()
	}
	switch {
	case bytes <= a.held:
		return true
	case b.overdrawn == a:
		a.held = bytes
		return true
	case b.hasRoom(a, bytes):
		b.count(a, bytes-a.held)
	case b.overdrawn == nil:
		b.count(a, -a.held)
		b.overdrawn = a
	default:
		return false
	}
	a.held = bytes
	return true
}

func (b *Budget) hasRoom(a *Account, bytes int) bool {
	room, more := b.roomFor(bytes), bytes-a.held
	return b.used+more <= room && !slices.ContainsFunc(a.owners, func(o owner) bool { return b.shares[o]+more > room/2 })
}

// roomFor returns how full the budget may get by a request of some size.
func (b *Budget) roomFor(bytes int) int {
	if bytes > modestBytes {
		return b.limit.Max - b.limit.Max/4
	}
	return b.limit.Max
}

// isInTheWay reports whether an account holds what a waiter lacks: the overdraft, a part of an owner's share, or else room in the budget.
func (b *Budget) isInTheWay(a *Account, w *waiter) bool {
	half, more := b.roomFor(w.bytes)/2, w.bytes-w.account.held
	if a == b.overdrawn || w.bytes > half {
		return a == b.overdrawn
	}
	full := slices.DeleteFunc(slices.Clone(w.account.owners), func(o owner) bool { return b.shares[o]+more <= half })
	return len(full) == 0 || slices.ContainsFunc(full, func(o owner) bool { return slices.Contains(a.owners, o) })
}

// count adds bytes, which may be negative, to the sums that an account is part of.
func (b *Budget) count(a *Account, bytes int) {
	b.used += bytes
	for _, o := range a.owners {
		b.shares[o] += bytes
		if b.shares[o] == 0 {
			delete(b.shares, o)
		}
	}
}

// serveWaiters grants what it can. A waiter may be passed by smaller ones, but it is sure to get the overdraft in its turn.
// If any is left, it cuts off the largest stalled request that is in the way, whose release leads here again.
func (b *Budget) serveWaiters() {
	left := b.waiters[:0]
	for _, w := range b.waiters {
		if granted := b.grant(w.account, w.bytes); granted {
			close(w.granted)
		} else {
			left = append(left, w)
		}
	}
	clear(b.waiters[len(left):])
	b.waiters = left
	b.cutStalled()
}

func (b *Budget) cutStalled() {
	var a *Account
	for stalled := range b.stalled {
		if (a == nil || stalled.held > a.held) && slices.ContainsFunc(b.waiters, func(w *waiter) bool { return b.isInTheWay(stalled, w) }) {
			a = stalled
		}
	}
	if a != nil && !a.wasCut {
		a.wasCut = true
		b.cut++
		a.cut()
	}
}
