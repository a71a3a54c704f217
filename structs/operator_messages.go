package structs

// LeaderReply has the leader's RPC address, or none if no leader is known.
type LeaderReply struct{ Address string }

// CollectRequest moves every finished workflow to the archive. It is answered once that is done.
type CollectRequest struct{ RequestID string }

// CheckReply is the outcome of checking the invariants on the state at its index.
type CheckReply struct {
	Workflows int
	Steps     int
	Breaches  []string
	QueryMeta
}
