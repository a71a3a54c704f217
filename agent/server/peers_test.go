package server

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"
)

// Raft takes only this error as a reason to go on quietly without a pipeline, which could block its replication for good.
func TestRaftGetsNoPipeline(t *testing.T) {
	if _, err := new(peers).AppendEntriesPipeline("b", "127.0.0.1:1"); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Errorf("got %v", err)
	}
}
