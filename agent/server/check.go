package server

import (
	"context"
	"sync"
)

// sharedCheck runs one check for all who asked while the one before it ran. Nobody gets the result of
// a check that began before they asked, since that would prove nothing about a write in between.
type sharedCheck struct {
	check func() bool
	asked chan struct{}

	mu   sync.Mutex
	next *checkRound
}

type checkRound struct {
	done   chan struct{}
	passed bool
}

func newSharedCheck(check func() bool) *sharedCheck {
	return &sharedCheck{check: check, asked: make(chan struct{}, 1)}
}

func (c *sharedCheck) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.asked:
		}
		c.mu.Lock()
		round := c.next
		c.next = nil
		c.mu.Unlock()
		round.passed = c.check()
		close(round.done)
	}
}

// join returns the round that has yet to begin.
func (c *sharedCheck) join() *checkRound {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = &checkRound{done: make(chan struct{})}
		c.asked <- struct{}{}
	}
	return c.next
}

// passes waits for the next check. It gives up, with false, if ctx ends or over closes.
func (c *sharedCheck) passes(ctx context.Context, over <-chan struct{}) bool {
	round := c.join()
	select {
	case <-round.done:
		return round.passed
	case <-ctx.Done():
	case <-over:
	}
	return false
}
