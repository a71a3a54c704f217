package membership

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/gossip"
	"github.com/weirflow/weir/fsm"
)

// Raft takes only this error as a reason to go on quietly without a pipeline, which could block its replication for good.
func TestRaftGetsNoPipeline(t *testing.T) {
	if _, err := new(raftTransport).AppendEntriesPipeline("b", "127.0.0.1:1"); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyRequestsSentAfterAReadConfirmIt(t *testing.T) {
	asked := time.Now()
	members := []raft.Server{{ID: "self"}, {ID: "a"}, {ID: "b"}, {ID: "learner", Suffrage: raft.Nonvoter}}
	network := &raftTransport{followers: map[raft.ServerID]follower{"a": {acceptedAt: asked.Add(-1)}, "learner": {acceptedAt: asked.Add(1)}}}
	if voters, accepted := network.countAccepted(asked, "self", members); voters != 3 || accepted != 1 {
		t.Error("an earlier heartbeat or a server without a vote has counted")
	}
	network.followers["b"] = follower{acceptedAt: asked.Add(1)}
	if voters, accepted := network.countAccepted(asked, "self", members); voters != 3 || accepted != 2 {
		t.Error("a request that was sent after the read has not counted")
	}
}

func TestAFollowerCommitsNothingBeyondAnAppend(t *testing.T) {
	for committed, want := range map[uint64]uint64{0: 0, 11: 11, 12: 12, 13: 12} {
		request := &raft.AppendEntriesRequest{PrevLogEntry: 10, Entries: make([]*raft.Log, 2), LeaderCommitIndex: committed}
		limitCommit(request)
		if request.LeaderCommitIndex != want {
			t.Errorf("%d became %d, want %d", committed, request.LeaderCommitIndex, want)
		}
	}
}

func TestTheLeaderLimitsTheCommitUnlessTheFollowerIsKnownToDoSo(t *testing.T) {
	for member, want := range map[*gossip.Member]uint64{{}: 10, {ID: "b", Format: 1}: 10, {ID: "b", Format: fsm.FormatVersion}: 99} {
		log, link := hclog.NewNullLogger(), make(chan net.Conn, 1)
		near := raft.NewNetworkTransportWithLogger(pipes{t: t, out: link}, raftConnections, raftTimeout, log)
		far := raft.NewNetworkTransportWithLogger(pipes{t: t, in: link}, raftConnections, raftTimeout, log)
		t.Cleanup(func() { _ = errors.Join(near.Close(), far.Close()) })
		go func() {
			call := <-far.Consumer()
			call.Respond(&raft.AppendEntriesResponse{LastLog: call.Command.(*raft.AppendEntriesRequest).LeaderCommitIndex}, nil)
		}()
		network := &raftTransport{NetworkTransport: near, locate: func(raft.ServerID, raft.ServerAddress) gossip.Member { return *member }}
		var echo raft.AppendEntriesResponse
		err := network.AppendEntries("b", "b", &raft.AppendEntriesRequest{PrevLogEntry: 10, LeaderCommitIndex: 99}, &echo)
		if err != nil || echo.LastLog != want {
			t.Errorf("%+v was told of %d, want %d: %v", member, echo.LastLog, want, err)
		}
	}
}
