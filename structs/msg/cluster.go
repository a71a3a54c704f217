package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// LeaderReply has the leader's RPC address, or none if no leader is known.
type LeaderReply struct{ Address string }

// CheckReply is the outcome of checking the invariants on the state.
type CheckReply struct {
	Workflows int
	Steps     int
	Breaches  []string
	// Digest is a hash of all rows. Servers at one index have equal digests.
	Digest string
	QueryMeta
}

// CollectRequest moves every finished workflow to the archive. It is answered once that is done.
type CollectRequest struct{ RequestID string }

// CollectEvent moves every finished workflow to the archive, over as many plans as that takes.
type CollectEvent struct{}

func (CollectEvent) event() {}

type PauseRequest struct {
	RequestID string
	Paused    bool
}

// PauseEvent pauses or resumes scheduling.
type PauseEvent struct{ Paused bool }

func (PauseEvent) event() {}

type SchedulerReply struct {
	Paused bool
	QueryMeta
}

// BackupRequest gets a backup through its stream, all but the last part, which is the reply.
type BackupRequest struct {
	QueryOptions
	Stream
}

// StreamRestoreRequest replaces the state by that of the backup in its stream.
type StreamRestoreRequest struct {
	RequestID string
	Stream
}

type BackupReply struct {
	Data []byte
	QueryMeta
}

// RestoreRequest replaces the state by a backup's.
type RestoreRequest struct {
	RequestID string
	Data      []byte
}

// RestoreReply gives the index at which the state goes on.
type RestoreReply struct{ Index structs.Index }

// ServerStatus is what one server knows about itself and the others.
type ServerStatus struct {
	ID string
	// Lineage lists the clusters that its state descends from.
	Lineage structs.Lineage
	// Leader is the RPC address of the leader, if one is known. Serving is set on the leader, once it has caught up.
	Leader  string
	Serving bool
	// Tokenless is set if its state has no tokens.
	Tokenless bool
	// Servers are the RPC addresses of Raft's members, sorted.
	Servers []string

	LastIndex, LastTerm uint64
	// LastContact is the time since it heard from a leader. It is negative if it never has, or if it must not be asked to lead.
	LastContact time.Duration

	// Format is the newest stored format that it reads.
	Format int
	Data   ServerData
}

// TimeRequest has the time that the leader goes by, or zero if it has made no pass yet.
type TimeRequest struct{ Now structs.Time }

// ServerData describes what a server has stored.
type ServerData struct {
	Format int
	// Migrating is set while rows of an older format are left.
	Migrating bool
	// Encrypted is set once everything on its disk is encrypted with its present key.
	Encrypted bool
}

// FoundingReply is a server's answer to one that is about to found a cluster.
type FoundingReply struct {
	ID, Cluster string
	// Alive are the IDs of the servers that it sees in gossip, sorted.
	Alive []string
}

// MemberStatus is a server's status in gossip.
type MemberStatus string

const (
	MemberAlive  MemberStatus = "alive"
	MemberFailed MemberStatus = "failed"
	// MemberForeign belongs to another cluster, and is never let into Raft.
	MemberForeign MemberStatus = "foreign"
	// MemberUnknown is a member of Raft that gossip has not heard of.
	MemberUnknown MemberStatus = "unknown"
)

// Member is a server, as gossip and Raft know it.
type Member struct {
	ID, Name, Version string
	RPCAddr, SerfAddr string
	Status            MemberStatus
	// InRaft is set if it is in Raft's configuration.
	InRaft, Voter, Leader bool
	// Healthy and LastIndex are known only to the leader. A healthy server answers, reads the cluster's format, and has nearly all the log.
	Healthy   bool
	LastIndex uint64
	// Format is the newest stored format that it reads. Data is known only of a server that answers.
	Format int
	Data   ServerData
}

// MembersReply lists servers by name.
type MembersReply struct{ Members []Member }

// PeerRequest names a server by its name, ID or RPC address.
type PeerRequest struct{ Server string }

// TransferRequest hands the leadership to the server To. Without To it goes to the fittest other server, but only if the one with the ID From still leads.
type TransferRequest struct{ To, From string }

// Options makes the request a Query, so that it is sent again. A successful transfer interrupts
// its own call, and the next leader then finds nothing left to do.
func (*TransferRequest) Options() QueryOptions { return QueryOptions{} }
