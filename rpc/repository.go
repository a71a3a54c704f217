package rpc

import (
	"context"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// readRepository has a connected node fetch a chunk from a repository. It prefers the node that saved the artifact, which is known to reach it.
// A node that has just died still counts as connected, so if the first does not answer, it asks one other.
func (e *endpoints) readRepository(ctx context.Context, saver structs.NodeID, order structs.ArtifactOrder, offset int64) (*msg.ArtifactReply, error) {
	first, connected := e.Store.View().ConnectedNode(saver)
	if !connected {
		return nil, msg.Errorf(msg.CodeUnavailable, "no node is connected that could fetch the artifact %s from its repository", order.Name)
	}
	reply, err := e.readFrom(ctx, first, order, offset)
	if msg.CodeOf(err) != msg.CodeUnavailable {
		return reply, err
	}
	for node := range state.All[*structs.Node](e.Store.View().Reader) {
		if node.Connected() && node.ID != first {
			return e.readFrom(ctx, node.ID, order, offset)
		}
	}
	return nil, err
}
