package api

import (
	"context"
	"net/http"
	"time"
)

// Lock is a semaphore or a mutex.
type Lock struct {
	// Name is NAMESPACE/KIND/NAME, where Kind is Mutex, ConfigMap or Database.
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	Limit int    `json:"limit"`
	// Held and Waiting are counts. Holders and Waiters list the first few of each, the waiters in the queue's order.
	Holders []LockUser `json:"holders"`
	Held    int        `json:"held"`
	Waiting int        `json:"waiting"`
	Waiters []LockUser `json:"waiters"`
}

// LockUser is a holder of a lock, or a waiter for it.
type LockUser struct {
	Namespace string    `json:"namespace"`
	Workflow  string    `json:"workflow"`
	Step      string    `json:"step,omitempty"`
	Priority  int32     `json:"priority,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	// Seq is the number of the step. It is absent if a whole workflow holds or waits for the lock.
	Seq uint64 `json:"seq,omitempty"`
}

// Locks lists a page of the namespace's locks, by name. A lock is listed while it has a holder or a waiter,
// and a Database semaphore always.
func (c *Client) Locks(ctx context.Context, options ListOptions) ([]Lock, Meta, error) {
	return get[[]Lock](ctx, c, "/v1/locks", options.values())
}

// LockOptions are the options of Lock.
type LockOptions struct {
	Query
	// Limit bounds the holders and the waiters that are listed. Zero means 1,000.
	Limit int
}

// Lock reads one of the locks that Locks lists. name is a full name, or any end of one that is unique in the namespace.
func (c *Client) Lock(ctx context.Context, name string, options LockOptions) (*Lock, Meta, error) {
	return get[*Lock](ctx, c, "/v1/lock/"+segment(name), ListOptions{options.Query, Page{Limit: options.Limit}}.values())
}

// SetLock sets a semaphore's limit, and at once grants the permits that the new limit allows. name is as in Lock.
func (c *Client) SetLock(ctx context.Context, name string, limit int, options WriteOptions) (*Lock, error) {
	return writeJSON[*Lock](ctx, c, http.MethodPut, "/v1/lock/"+segment(name), map[string]int{"limit": limit}, options)
}

// DeleteLock removes a Database semaphore that has no holder and no waiter.
func (c *Client) DeleteLock(ctx context.Context, name string, options WriteOptions) (*Lock, error) {
	return writeJSON[*Lock](ctx, c, http.MethodDelete, "/v1/lock/"+segment(name), struct{}{}, options)
}
