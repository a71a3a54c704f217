package client

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	shortestPause = 5 * time.Millisecond
	longestPause  = 2 * time.Second
)

// backoff paces the retries of something that keeps failing. The zero value is ready.
type backoff struct{ pause time.Duration }

// wait sleeps, about twice as long as last time. It returns false if ctx ends first.
func (b *backoff) wait(ctx context.Context) bool {
	b.pause = min(max(2*b.pause, shortestPause), longestPause)
	select {
	case <-time.After(b.pause/2 + rand.N(b.pause/2)):
		return true
	case <-ctx.Done():
		return false
	}
}
