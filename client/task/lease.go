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

const (
	// leaseCheck is the longest between two looks at the clock. Go's timers stand still while the machine is suspended.
	leaseCheck = 100 * time.Millisecond
	// tetherEvery is how often a leased task is searched for new process groups.
	tetherEvery = time.Second
	// longestLease keeps sums of times from overflowing.
	longestLease = 100 * 365 * 24 * time.Hour
)

// leases are those of the tasks that may run. They have a lock of their own, which no wait for the disk ever holds.
// The zero value is ready.
type leases struct {
	renewals chans.Broadcast

	mu sync.Mutex
	// renewed is the sending of the last confirmed heartbeat, or zero.
	renewed machine.Instant
	held    map[*lease]struct{}
}

type lease struct {
	term  machine.Instant
	until machine.Instant
}

// renew extends the leases that have not lapsed.
func (ls *leases) renew(sent machine.Instant) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.renewed = max(ls.renewed, sent)
	present := machine.Now()
	for l := range ls.held {
		if present < l.until {
			l.until = ls.renewed + l.term
		}
	}
	ls.renewals.Notify()
}

// take waits for a renewal that is less than term old.
func (ls *leases) take(ctx context.Context, term time.Duration) (*lease, error) {
	l := &lease{term: machine.Instant(min(term, longestLease))}
	for {
		renewed := ls.renewals.Next()
		if ls.hold(l) {
			return l, nil
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (ls *leases) hold(l *lease) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.until = ls.renewed + l.term
	if ls.renewed == 0 || machine.Now() >= l.until {
		return false
	}
	if ls.held == nil {
		ls.held = map[*lease]struct{}{}
	}
	ls.held[l] = struct{}{}
	return true
}

func (ls *leases) giveBack(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.held, l)
}

// enforce stops the task if its lease has lapsed, and returns how long it may be until the next call.
func (ls *leases) enforce(t *Task) time.Duration {
	ls.mu.Lock()
	left := time.Duration(t.lease.until - machine.Now())
	ls.mu.Unlock()
	if left > 0 {
		return min(left, leaseCheck)
	}
	// The grace counts from the lapse, as the servers' wait does.
	t.stop(fmt.Sprintf("the task's lease lapsed: the servers confirmed no heartbeat of its node for %s", t.spec.Lease), t.spec.Grace+left)
	return leaseCheck
}

// holdLease waits until a leased task may start, and from then until its end stops it once it may not run.
func (t *Task) holdLease() (err error) {
	if t.spec.Lease == 0 {
		return nil
	}
	t.lease, err = t.runner.leases.take(t.ctx, t.spec.Lease)
	if err != nil {
		return err
	}
	go func() {
		defer t.runner.leases.giveBack(t.lease)
		for {
			select {
			case <-time.After(t.runner.leases.enforce(t)):
			case <-t.finished:
				return
			}
		}
	}()
	return nil
}

// tether sees to it that a task dies with this process, after which nobody would enforce its lease.
func (t *Task) tether(process driver.Process, exited <-chan struct{}) {
	if err := process.Tether(); err != nil {
		t.stop("tying the leased task to its supervisor: "+err.Error(), 0)
		return
	}
	time.AfterFunc(tetherEvery, func() {
		select {
		case <-exited:
		default:
			t.tether(process, exited)
		}
	})
}
