package msg

// LimitRequest sets the limit of the semaphore that it names, in full or by as much of its end as is unique.
type LimitRequest struct {
	ObjectRequest
	Limit int
	// Expect, if absent, also makes the ConfigMap and its entry.
	Expect Expectation
}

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
