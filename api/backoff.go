package api

import (
	"context"
	"math/rand/v2"
	"time"
)

const firstPause = 50 * time.Millisecond

// backoff gives pauses that double up to most. Each is cut by up to half at random, so that the clients
// of a failed agent do not all come back together.
type backoff struct{ last, most time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, firstPause), b.most)
	return b.last/2 + rand.N(b.last/2)
}

// sleep waits for d. It returns the context's error if the context is done by then.
func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
