package rpc_test

import (
	"testing"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestOnlyTheReceiverIsServedADrainedNodesFiles(t *testing.T) {
	c := servertest.New(t)
	for _, name := range []string{"chosen", "other"} {
		servertest.Call(c, transport.NodeRegister, msg.RegisterRequest{Node: structs.Node{ID: structs.NodeID(name), Name: name, Abilities: structs.Features}})
	}
	before := index(c)
	servertest.Call(c, transport.NodeDrain, msg.DrainRequest{ObjectRequest: servertest.Object("one"), To: "chosen"})
	order := servertest.Call(c, transport.NodeFeed, msg.FeedRequest{Node: "chosen", QueryOptions: msg.QueryOptions{Index: before}}).Move
	if order == nil || order.From != servertest.Node || servertest.Call(c, transport.NodeFeed, msg.FeedRequest{Node: "other"}).Move != nil {
		t.Fatalf("the receiver's order is %+v", order)
	}
	other := transport.AsNode("other", c.Methods())
	for _, method := range []transport.Method[msg.MoveRequest, msg.MoveReply]{transport.NodeMove, transport.ServerMove} {
		for _, named := range []structs.NodeID{"chosen", "other", servertest.Node} {
			if _, err := method.Call(t.Context(), other, &msg.MoveRequest{Node: named, ID: order.ID}); msg.CodeOf(err) != msg.CodeForbidden {
				t.Errorf("%s for %s: got %v", method, named, err)
			}
		}
	}
	if _, err := transport.NodeMoved.Call(t.Context(), other, &msg.MovedEvent{Node: "chosen", ID: order.ID, Done: true}); msg.CodeOf(err) != msg.CodeForbidden {
		t.Errorf("another node's report: got %v", err)
	}
	servertest.Call(c, transport.NodeDrain, msg.DrainRequest{ObjectRequest: servertest.Object("one"), Undo: true})
	refused(c, transport.NodeMove, msg.MoveRequest{Node: "chosen", ID: order.ID}, msg.CodeForbidden, "not the receiver")
}
