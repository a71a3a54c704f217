// Package pause is a sleep that a context can cancel.
package pause

import (
	"context"
	"time"
)

// For waits until d has passed or ctx has ended, and returns the context's error.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
