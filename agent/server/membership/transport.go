package membership

import (
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/gossip"
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/fsm"
)

// raftTransport adds to Raft's own transport. It names the server that each connection is meant for, dials the address that
// the other server gossips, bounds an append by bytes, and records what it learns of each follower.
type raftTransport struct {
	*raft.NetworkTransport
	// locate is Cluster.Locate, and hangUp is port.hangUp.
	locate func(raft.ServerID, raft.ServerAddress) gossip.Member
	hangUp func(raft.ServerID)
	log    *raftstore.LazyLog
	// calls is where Raft gets the other servers' calls, from Cluster.relayCalls.
	calls chan raft.RPC

	mu        sync.Mutex
	followers map[raft.ServerID]follower
}

// follower is what a leader has learned of another server.
type follower struct {
	progress
	// acceptedAt is when the latest request that it accepted was sent.
	acceptedAt time.Time
	// refusedFormat is set if it could not read the last snapshot that it was sent.
	refusedFormat bool
}

func (t *raftTransport) follower(id raft.ServerID) follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.followers[id]
}

func (t *raftTransport) record(id raft.ServerID, change func(*follower)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.followers[id]
	change(&f)
	t.followers[id] = f
}

func (t *raftTransport) Consumer() <-chan raft.RPC { return t.calls }

// target joins a server's ID and address, since Raft passes only an address to port.Dial.
func (t *raftTransport) target(id raft.ServerID, address raft.ServerAddress) raft.ServerAddress {
	return raft.ServerAddress(string(id) + "@" + t.locate(id, address).RPCAddr)
}

// isOlder reports whether gossip says that a server does not read this one's format.
func (t *raftTransport) isOlder(id raft.ServerID) bool {
	m := t.locate(id, "")
	return m.ID != "" && m.Format < fsm.FormatVersion
}

// resend repeats a call that fails at once. Raft pools connections without noticing that their other end has restarted,
// and a vote that is lost on one would cost a whole election timeout.
func resend(call func() error) error {
	began := time.Now()
	err := call()
	for try := 0; err != nil && try < raftConnections && time.Since(began) < statusTimeout; try++ {
		err = call()
	}
	return err
}

// limitCommit lowers an append's commit index to its last entry. Raft's follower would commit up to the end of its own log,
// which beyond the append may hold entries that the leader does not have.
func limitCommit(request *raft.AppendEntriesRequest) {
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, lastIndexOf(request))
}

func lastIndexOf(request *raft.AppendEntriesRequest) uint64 {
	return request.PrevLogEntry + uint64(len(request.Entries))
}

// AppendEntries may leave out the last of the entries. Raft goes on after those that remain in the request.
func (t *raftTransport) AppendEntries(id raft.ServerID, at raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) (err error) {
	if request.Entries, err = t.log.FillBatch(request.Entries); err != nil {
		return err
	}
	sent, committed := time.Now(), request.LeaderCommitIndex
	if committed > lastIndexOf(request) && t.locate(id, at).Format < fsm.FormatVersion {
		// A server of this format does this itself, once it has seen how far it is behind. One that gossip does not show may be older.
		limitCommit(request)
	}
	err = resend(func() error { return t.NetworkTransport.AppendEntries(id, t.target(id, at), request, reply) })
	switch {
	case err == nil && reply.Success:
		t.record(id, func(f *follower) {
			f.observe(lastIndexOf(request), committed, sent)
			if sent.After(f.acceptedAt) {
				f.acceptedAt = sent
			}
		})
	case err != nil && time.Since(t.follower(id).acceptedAt) > raftTimeout:
		// A large call may be slow for long, but only while the heartbeats beside it are answered.
		t.hangUp(id)
	}
	return err
}

// countAccepted counts the voters, and those among them that have accepted a request sent after an instant. This server counts as one that has.
func (t *raftTransport) countAccepted(instant time.Time, self raft.ServerID, members []raft.Server) (voters, accepted int) {
	return t.countVoters(self, members, func(f follower) bool { return f.acceptedAt.After(instant) })
}

// countVoters counts the voters, and those among them that are this server or pass a test.
func (t *raftTransport) countVoters(self raft.ServerID, members []raft.Server, passes func(follower) bool) (voters, passed int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, member := range members {
		if member.Suffrage != raft.Voter {
			continue
		}
		voters++
		if member.ID == self || passes(t.followers[member.ID]) {
			passed++
		}
	}
	return voters, passed
}

// AppendEntriesPipeline refuses. Raft stops reading a pipeline's answers at the first failure, and a send that is then under way
// waits for ever: the follower gets no more entries, and Raft cannot shut down. With one plan in flight, a pipeline gains nothing.
func (*raftTransport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t *raftTransport) RequestVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return resend(func() error { return t.NetworkTransport.RequestVote(id, t.target(id, at), request, reply) })
}

func (t *raftTransport) RequestPreVote(id raft.ServerID, at raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return resend(func() error { return t.NetworkTransport.RequestPreVote(id, t.target(id, at), request, reply) })
}

var errNeedsUpgrade = errors.New("the server cannot read this cluster's snapshots, and is sent none until it is upgraded")

// InstallSnapshot sends an older server only one snapshot that it cannot read, which makes it log that it needs an upgrade.
func (t *raftTransport) InstallSnapshot(id raft.ServerID, at raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader) error {
	if t.follower(id).refusedFormat && t.isOlder(id) {
		return errNeedsUpgrade
	}
	err := t.NetworkTransport.InstallSnapshot(id, t.target(id, at), request, reply, data)
	// Only the text of an error crosses Raft's connection.
	t.record(id, func(f *follower) {
		f.refusedFormat = err != nil && strings.Contains(err.Error(), fsm.ErrNewerFormat.Error())
	})
	return err
}

func (t *raftTransport) TimeoutNow(id raft.ServerID, at raft.ServerAddress, request *raft.TimeoutNowRequest, reply *raft.TimeoutNowResponse) error {
	return t.NetworkTransport.TimeoutNow(id, t.target(id, at), request, reply)
}
