package structs

// LimitRequest sets the limit of the semaphore that it names, in full or by as much of its end as is unique.
type LimitRequest struct {
	ObjectRequest
	Limit int
	// Expect, if absent, also makes the ConfigMap and its entry.
	Expect Expectation
}

// LockReply has no Lock if none of that name has a row.
type LockReply struct {
	Lock *LockDetail
	QueryMeta
}
