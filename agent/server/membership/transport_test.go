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
	network := &raftTransport{accepted: map[raft.ServerID]time.Time{"a": asked.Add(-1), "learner": asked.Add(1)}}
	if voters, accepted := network.countAccepted(asked, "self", members); voters != 3 || accepted != 1 {
		t.Error("an earlier heartbeat or a server without a vote has counted")
	}
	network.accepted["b"] = asked.Add(1)
	if voters, accepted := network.countAccepted(asked, "self", members); voters != 3 || accepted != 2 {
		t.Error("a request that was sent after the read has not counted")
	}
}
