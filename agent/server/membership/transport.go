package membership

import (
	"io"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// peers is Raft's transport. It says whom each connection is meant for, follows a server to the address
// that it gossips, and notes when each last accepted this server as its leader.
type peers struct {
	*raft.NetworkTransport
	// locate returns a server's present address, or the given one.
	locate func(raft.ServerID, raft.ServerAddress) string

	mu sync.Mutex
	// accepted is when the latest request was sent that a server has taken.
	accepted map[raft.ServerID]time.Time
}

func (p *peers) target(id raft.ServerID, address raft.ServerAddress) raft.ServerAddress {
	return raft.ServerAddress(string(id) + "@" + p.locate(id, address))
}

func splitTarget(target raft.ServerAddress) (id, address string) {
	id, address, _ = strings.Cut(string(target), "@")
	return id, address
}

func (p *peers) AppendEntries(id raft.ServerID, at raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	sent := time.Now()
	err := p.NetworkTransport.AppendEntries(id, p.target(id, at), request, reply)
	if err == nil && reply.Success {
		p.mu.Lock()
		defer p.mu.Unlock()
		if sent.After(p.accepted[id]) {
			p.accepted[id] = sent
		}
	}
	return err
}

func (p *peers) lastAccepted(id raft.ServerID) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted[id]
}

// countAccepted counts the voters, and those among them that have accepted a request sent after an instant. This server counts as one that has.
func (p *peers) countAccepted(instant time.Time, self raft.ServerID, members []raft.Server) (voters, votes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, member := range members {
		if member.Suffrage != raft.Voter {
			continue
		}
		voters++
		if member.ID == self || p.accepted[member.ID].After(instant) {
			votes++
		}
	}
	return voters, votes
}

// AppendEntriesPipeline refuses. Raft stops reading a pipeline's answers at the first failure, and a send that is then under way
// waits for ever: the follower gets no more entries, and Raft cannot shut down. With one plan in flight, a pipeline gains nothing.
func (*peers) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (p *peers) RequestVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return p.NetworkTransport.RequestVote(id, p.target(id, at), request, reply)
}

func (p *peers) RequestPreVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return p.NetworkTransport.RequestPreVote(id, p.target(id, at), request, reply)
}

func (p *peers) InstallSnapshot(id raft.ServerID, at raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader) error {
	return p.NetworkTransport.InstallSnapshot(id, p.target(id, at), request, reply, data)
}

func (p *peers) TimeoutNow(id raft.ServerID, at raft.ServerAddress, request *raft.TimeoutNowRequest, reply *raft.TimeoutNowResponse) error {
	return p.NetworkTransport.TimeoutNow(id, p.target(id, at), request, reply)
}
