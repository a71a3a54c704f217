package membership

import (
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/gossip"
	"github.com/weirflow/weir/agent/server/raftstore"
)

// raftTransport adds three things to Raft's own transport. It names the server that each connection is meant for,
// dials the address that the other server gossips, and records when each server last accepted this one as its leader.
type raftTransport struct {
	*raft.NetworkTransport
	// locate is Cluster.Locate.
	locate func(raft.ServerID, raft.ServerAddress) gossip.Member
	log    *raftstore.LazyLog

	mu sync.Mutex
	// accepted holds, for each server, when the latest request that it accepted was sent.
	accepted map[raft.ServerID]time.Time
}

// target joins a server's ID and address, since Raft passes only an address to port.Dial.
func (t *raftTransport) target(id raft.ServerID, address raft.ServerAddress) raft.ServerAddress {
	return raft.ServerAddress(string(id) + "@" + t.locate(id, address).RPCAddr)
}

func (t *raftTransport) AppendEntries(id raft.ServerID, at raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	// Raft goes on after the last entry that is left in the request.
	var err error
	if request.Entries, err = t.log.FillBatch(request.Entries); err != nil {
		return err
	}
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	sent := time.Now()
	err = t.NetworkTransport.AppendEntries(id, t.target(id, at), request, reply)
	if err == nil && reply.Success {
		t.mu.Lock()
		defer t.mu.Unlock()
		if sent.After(t.accepted[id]) {
			t.accepted[id] = sent
		}
	}
	return err
}

func (t *raftTransport) lastAccepted(id raft.ServerID) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.accepted[id]
}

// countAccepted counts the voters, and those among them that have accepted a request sent after an instant. This server counts as one that has.
func (t *raftTransport) countAccepted(instant time.Time, self raft.ServerID, members []raft.Server) (voters, accepted int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, member := range members {
		if member.Suffrage != raft.Voter {
			continue
		}
		voters++
		if member.ID == self || t.accepted[member.ID].After(instant) {
			accepted++
		}
	}
	return voters, accepted
}

// AppendEntriesPipeline refuses. Raft stops reading a pipeline's answers at the first failure, and a send that is then under way
// waits for ever: the follower gets no more entries, and Raft cannot shut down. With one plan in flight, a pipeline gains nothing.
func (*raftTransport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t *raftTransport) RequestVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return t.NetworkTransport.RequestVote(id, t.target(id, at), request, reply)
}

func (t *raftTransport) RequestPreVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return t.NetworkTransport.RequestPreVote(id, t.target(id, at), request, reply)
}

func (t *raftTransport) InstallSnapshot(id raft.ServerID, at raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader) error {
	return t.NetworkTransport.InstallSnapshot(id, t.target(id, at), request, reply, data)
}

func (t *raftTransport) TimeoutNow(id raft.ServerID, at raft.ServerAddress, request *raft.TimeoutNowRequest, reply *raft.TimeoutNowResponse) error {
	return t.NetworkTransport.TimeoutNow(id, t.target(id, at), request, reply)
}
