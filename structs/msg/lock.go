package msg

import "github.com/weirflow/weir/structs"

// LockRequest asks for a lock, by the part of its name that follows the namespace or by as much of its end as is unique.
type LockRequest struct {
	NameRequest
	// Limit bounds the holders and the waiters that are listed. Zero means a page of the default size.
	Limit int
}

// LockReply has no Lock if none of that name has a row.
type LockReply struct {
	Lock *LockDetail
	QueryMeta
}

// LockDetail is a lock with the first of its holders and waiters. Held and Waiting count them all.
type LockDetail struct {
	Name    string
	Kind    structs.LockKind
	Limit   int
	Holders []LockUser
	Held    int
	Waiting int
	Waiters []LockUser
}

// LockUser is a holder or a waiter. Step is empty and Seq zero for a workflow's own lock.
type LockUser struct {
	Namespace string
	Workflow  string
	Step      string
	Seq       structs.Seq
	Priority  int32
	Since     structs.Time
}

// LimitRequest sets the limit of the semaphore that it names, in full or by as much of its end as is unique.
type LimitRequest struct {
	ObjectRequest
	Limit int
	// Expect, if absent, also makes the ConfigMap and its entry.
	Expect Expectation
}

// LimitEvent sets a semaphore's limit. Lock is a full name, or as much of one as is unique in the namespace.
type LimitEvent struct {
	Namespace, Lock string
	Limit           int
	Expect          Expectation
}

func (LimitEvent) event() {}

// Expectation is what a write takes for granted about its object.
type Expectation uint8

// The zero value expects nothing.
const (
	ExpectAbsent Expectation = iota + 1
	ExpectPresent
)

// DeleteLockEvent removes a semaphore that is not in use: a database one, or by its full name a ConfigMap's entry.
type DeleteLockEvent struct{ Namespace, Lock string }

func (DeleteLockEvent) event() {}
