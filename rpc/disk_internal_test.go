package rpc

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func TestANodeAsksAboutOneBatchAtATime(t *testing.T) {
	request := &msg.NeededRequest{Allocations: slices.Repeat([]structs.AllocationID{1}, limits.EvictionBatch.Max+1)}
	if _, err := new(endpoints).needed(t.Context(), request); msg.CodeOf(err) != msg.CodeTooLarge {
		t.Errorf("got %v", err)
	}
}
