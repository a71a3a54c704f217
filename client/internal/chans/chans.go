// Package chans holds the small ways in which a node's goroutines wake each other without ever waiting.
package chans

import "sync"

// Offer puts a value in a channel, and reports whether there was room for it.
func Offer[T any](to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	default:
		return false
	}
}

// Take receives from a channel, if that needs no waiting.
func Take[T any](from <-chan T) (value T, ok bool) {
	select {
	case value = <-from:
		return value, true
	default:
		return value, false
	}
}

// IsClosed reports whether a channel that is never sent to has been closed.
func IsClosed(event <-chan struct{}) bool {
	_, ready := Take(event)
	return ready
}

// Broadcast wakes everyone who waits for an event that happens repeatedly. The zero value is ready.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next call of Notify closes.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Notify wakes all who have called Next since the last time.
func (b *Broadcast) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
