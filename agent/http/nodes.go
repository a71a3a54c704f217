package http

import (
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

var nodeRoutes = []Route{
	route("GET /v1/nodes", "listNodes", NeedsAnyRead, listOf(transport.NodeList, view.Node), "List the machines that run tasks"),
	route("GET /v1/node/{name}/disk", "getNodeDisk", NeedsAnyRead, replies(nodeDisk), "Ask a node how much of its disk budget it uses").stateless(),
	route("DELETE /v1/node/{name}", "purgeNode", NeedsOperator, writeNamed(transport.NodePurge, view.Node), "Forget a node that is not connected"),
	route("PUT /v1/node/{name}/drain", "drainNode", NeedsOperator, withOptions(drain), "Give a node no more work, and move its files"),
	route("DELETE /v1/node/{name}/drain", "undrainNode", NeedsOperator, replies(undrain), "End a node's drain"),
}

type drainOptions struct {
	// Deadline, such as 30m, is how long the node's tasks may still run. They then end as Error.
	Deadline string `json:"deadline,omitempty"`
	// To names the node that is to take its logs, artifacts and claims. By default the servers choose one.
	To string `json:"to,omitempty"`
	// NoMove leaves them on the node.
	NoMove bool `json:"noMove,omitempty"`
}

func drain(c *call, o drainOptions) (api.Node, error) {
	request := &msg.DrainRequest{ObjectRequest: *c.objectRequest(), To: o.To, NoMove: o.NoMove}
	if o.Deadline != "" {
		request.Deadline = new(c.duration("deadline", o.Deadline))
	}
	return askAs(c, transport.NodeDrain, request, apiDrained)
}

func undrain(c *call) (api.Node, error) {
	return askAs(c, transport.NodeDrain, &msg.DrainRequest{ObjectRequest: *c.objectRequest(), Undo: true}, apiDrained)
}

func apiDrained(reply *msg.DrainReply) api.Node {
	node := view.Node(reply.Node)
	node.Warnings = lists.Map(reply.Warnings, func(text string) api.Fault { return api.Fault{Message: text} })
	return node
}
