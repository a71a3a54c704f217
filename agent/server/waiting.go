package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// signal makes a channel of capacity one ready.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// background starts work, and returns a function that ends it and waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// throttle keeps a lasting trouble from flooding the log. The zero value is ready.
type throttle struct{ last atomic.Pointer[time.Time] }

func (t *throttle) allows(gap time.Duration) bool {
	last := t.last.Load()
	return (last == nil || time.Since(*last) >= gap) && t.last.CompareAndSwap(last, new(time.Now()))
}
