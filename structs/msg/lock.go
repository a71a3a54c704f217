package msg

import "github.com/weirflow/weir/structs"

// LockRequest asks for a lock by KIND/NAME, or by any unique end of its name.
type LockRequest struct {
	NameRequest
	// Limit bounds the holders and the waiters that are listed. Zero means a page of the default size.
	Limit int
}

// LockReply has no Lock if no lock of that name is stored.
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

// LimitRequest sets a semaphore's limit. It names the semaphore in full, or by any unique end of its name.
type LimitRequest struct {
	ObjectRequest
	Limit int
	// Expect, if it is ExpectAbsent, also creates the ConfigMap and its entry.
	Expect Expectation
}

// LimitEvent sets a semaphore's limit. Lock is a full name, or any end of one that is unique in the namespace.
type LimitEvent struct {
	Namespace, Lock string
	Limit           int
	Expect          Expectation
}

func (LimitEvent) event() {}

// Expectation says whether a write requires its object to exist, or to be absent.
type Expectation uint8

// The zero value expects nothing.
const (
	ExpectAbsent Expectation = iota + 1
	ExpectPresent
)

// DeleteLockEvent removes a semaphore that is not in use. A ConfigMap's semaphore must be named in full, and loses its entry there.
type DeleteLockEvent struct{ Namespace, Lock string }

func (DeleteLockEvent) event() {}
