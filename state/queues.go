package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// Waiters yields a queue in order.
func (r Reader) Waiters(queue structs.Queue) iter.Seq[*structs.Waiter] {
	return scan[*structs.Waiter](r, queue.Key(), "")
}

// WaiterFrom returns the first waiter at or after a position in its queue, or nil.
func (r Reader) WaiterFrom(waiter *structs.Waiter) *structs.Waiter {
	return First(scan[*structs.Waiter](r, waiter.Queue.Key(), waiter.Key()))
}

// heads yields the first waiter of each queue whose key has the prefix.
func (r Reader) heads(prefix string) iter.Seq[*structs.Waiter] {
	return func(yield func(*structs.Waiter) bool) {
		head := First(scan[*structs.Waiter](r, prefix, ""))
		for head != nil && yield(head) {
			head = First(scan[*structs.Waiter](r, prefix, past(head.Queue.Key())))
		}
	}
}
