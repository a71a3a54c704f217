package membership

import (
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"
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
