package rpc

import (
	"context"
	"runtime"
)

// smallFileBytes is the most that counts as a small file.
const smallFileBytes = 256 << 10

// parsers bounds how many files are parsed at once. A file can take a hundred times its size in memory,
// so large ones go one at a time, and small ones do not wait for them.
type parsers struct{ small, large slots }

func newParsers() parsers {
	return parsers{small: make(slots, max(2, runtime.GOMAXPROCS(0))), large: make(slots, 1)}
}

func (p parsers) of(fileBytes int) slots {
	if fileBytes > smallFileBytes {
		return p.large
	}
	return p.small
}

// slots bounds how many calls do some work at once.
type slots chan struct{}

func (s slots) take(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s slots) giveBack() { <-s }
