package task

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/machine"
)

// A task with a lease may run only while the servers keep confirming its node's heartbeats.
// That lets them give its lock to another task once they have not heard from the node for long enough.

const (
	// leaseCheck is the longest time between two looks at the clock, because Go's timers stand still while the machine is suspended.
	leaseCheck = 100 * time.Millisecond
	// tetherEvery is how often a leased task is searched for new process groups.
	tetherEvery = time.Second
	// longestLease keeps sums of times from overflowing.
	longestLease = 100 * 365 * 24 * time.Hour
)

// leases has a lock of its own, which no wait for the disk ever holds.
type leases struct {
	renewals chans.Broadcast

	mu sync.Mutex
	// renewed is when the last confirmed heartbeat was sent, or zero.
	renewed machine.Instant
	until   map[*Task]machine.Instant
}

// expiry is when a task's lease ends if it dates from the last renewal. The caller holds mu.
func (ls *leases) expiry(t *Task) machine.Instant {
	return ls.renewed + machine.Instant(min(t.spec.Lease, longestLease))
}

// RenewLeases takes the time at which a confirmed heartbeat was sent. A lease that has lapsed stays so, even if nobody has noticed yet.
func (r *Runner) RenewLeases(sent machine.Instant) {
	ls := &r.leases
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.renewed = max(ls.renewed, sent)
	present := machine.Now()
	for t, until := range ls.until {
		if present < until {
			ls.until[t] = ls.expiry(t)
		}
	}
	ls.renewals.Notify()
}

// grant gives a task its lease if the last renewal is recent enough. If not, it returns a channel that the next one closes.
func (ls *leases) grant(t *Task) (retry <-chan struct{}) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.renewed == 0 || machine.Now() >= ls.expiry(t) {
		return ls.renewals.Next()
	}
	ls.until[t] = ls.expiry(t)
	return nil
}

// HasLease reports whether the task needs a lease to run.
func (t *Task) HasLease() bool { return t.spec.Lease != 0 }

// acquireLease waits for the task's lease, if it needs one, and from then on enforces it.
func (t *Task) acquireLease() error {
	if !t.HasLease() {
		return nil
	}
	ls := &t.runner.leases
	for retry := ls.grant(t); retry != nil; retry = ls.grant(t) {
		select {
		case <-retry:
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
	}
	go func() {
		for !chans.IsClosed(t.finished) {
			time.Sleep(t.enforceLease())
		}
		ls.mu.Lock()
		defer ls.mu.Unlock()
		delete(ls.until, t)
	}()
	return nil
}

// enforceLease stops the task if its lease has lapsed, and returns how long it may be until the next call.
func (t *Task) enforceLease() time.Duration {
	ls := &t.runner.leases
	ls.mu.Lock()
	left := time.Duration(ls.until[t] - machine.Now())
	ls.mu.Unlock()
	if left > 0 {
		return min(left, leaseCheck)
	}
	// The grace counts from the lapse, as the servers' wait does.
	text := fmt.Sprintf("the task's lease lapsed: the servers confirmed no heartbeat of its node for %s", t.spec.Lease)
	t.stop(cause{text, onNode}, t.spec.Grace+left)
	return leaseCheck
}

// tether makes a leased task die with the supervisor, since nobody would enforce its lease after that. It repeats until alive ends.
func (t *Task) tether(alive context.Context, process driver.Process) {
	if alive.Err() != nil {
		return
	}
	if err := process.Tether(); err != nil {
		t.stop(cause{"tying the leased task to its supervisor: " + err.Error(), onNode}, 0)
		return
	}
	time.AfterFunc(tetherEvery, t.guarded(func() { t.tether(alive, process) }))
}
