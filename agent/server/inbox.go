package server

import (
	"context"
	"slices"
	"sync"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// call is one caller's writes. Their outcomes may come from several plans.
type call struct {
	// unanswered is the number of its writes that have no outcome yet.
	unanswered int
	// userWrites is the number of its writes that count towards the inbox's limit.
	userWrites int
	outcomes   []msg.Outcome
	err        error
	done       chan struct{}
}

// inbox holds the writes that wait for the leader's loop, in order of arrival. Each leadership has its own.
type inbox struct {
	// arrived signals that there are new writes.
	arrived chan struct{}

	mu    sync.Mutex
	calls []*call
	// writes are the unanswered writes of all calls.
	writes     []msg.Write
	userWrites int
	closed     bool
}

func newInbox() *inbox { return &inbox{arrived: make(chan struct{}, 1)} }

// submit queues writes, and waits for their outcomes.
func (b *inbox) submit(ctx context.Context, writes ...msg.Write) ([]msg.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c, err := b.add(writes)
	if err != nil {
		return nil, err
	}
	select {
	case <-c.done:
		return c.outcomes, c.err
	case <-ctx.Done():
		return nil, msg.OutcomeUnknown(context.Cause(ctx))
	}
}

// isFromNode picks the writes that even a full inbox takes. They end work rather than add to it,
// and each node waits for an answer before it sends more.
func isFromNode(write msg.Write) bool {
	switch write.Event.(type) {
	case msg.RegisterEvent, msg.LeaveEvent, msg.SilenceEvent, msg.HealthEvent, msg.ReportEvent, msg.CleanedEvent:
		return true
	}
	return false
}

func (b *inbox) add(writes []msg.Write) (*call, error) {
	c := &call{unanswered: len(writes), done: make(chan struct{})}
	for _, write := range writes {
		if !isFromNode(write) {
			c.userWrites++
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, membership.ErrNotLeading
	}
	if err := limits.InboxWrites.Check("the number of waiting writes", b.userWrites+c.userWrites); err != nil {
		return nil, msg.Errorf(msg.CodeOverloaded, "%v; try again shortly", err)
	}
	b.userWrites += c.userWrites
	b.calls = append(b.calls, c)
	b.writes = append(b.writes, writes...)
	select {
	case b.arrived <- struct{}{}:
	default:
	}
	return c, nil
}

// waiting returns the unanswered writes, which stay in the inbox, and clears the arrived signal.
func (b *inbox) waiting() []msg.Write {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-b.arrived:
	default:
	}
	return slices.Clip(b.writes)
}

func (b *inbox) length() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.writes)
}

// answer gives the first writes their outcomes.
func (b *inbox) answer(outcomes []msg.Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(outcomes) > 0 {
		c := b.calls[0]
		n := min(len(outcomes), c.unanswered)
		c.outcomes = append(c.outcomes, outcomes[:n]...)
		outcomes = outcomes[n:]
		b.take(n)
	}
}

// failAll fails every waiting call.
func (b *inbox) failAll(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failFirst(len(b.writes), err)
}

// close fails with err the calls that hold any of the first n writes. It sends all others, and any later ones, to the next leader.
func (b *inbox) close(n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.failFirst(n, err)
	b.failFirst(len(b.writes), membership.ErrNotLeading)
}

// failFirst fails the calls that hold any of the first n writes.
func (b *inbox) failFirst(n int, err error) {
	for n > 0 {
		c := b.calls[0]
		c.outcomes, c.err = nil, err
		n -= c.unanswered
		b.take(c.unanswered)
	}
}

// take removes n writes of the first call, and wakes its caller if they were the last.
func (b *inbox) take(n int) {
	clear(b.writes[:n]) // An idle inbox must not keep a large file in memory.
	b.writes = b.writes[n:]
	c := b.calls[0]
	c.unanswered -= n
	if c.unanswered == 0 {
		b.calls[0] = nil
		b.calls = b.calls[1:]
		b.userWrites -= c.userWrites
		close(c.done)
	}
}
