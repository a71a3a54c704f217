package http

import (
	"time"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

type drainOptions struct {
	// Deadline, such as 30m, is how long the node's tasks may still run. They then end as Error.
	Deadline string `json:"deadline,omitempty"`
}

func drain(c *call) error {
	o := optionsOf[drainOptions](c)
	request := &msg.DrainRequest{ObjectRequest: *c.objectRequest()}
	if o.Deadline != "" {
		request.Deadline = new(c.duration("deadline", o.Deadline))
	}
	return relay(c, transport.NodeDrain, request, apiDrained)
}

func undrain(c *call) error {
	return relay(c, transport.NodeDrain, &msg.DrainRequest{ObjectRequest: *c.objectRequest(), Undo: true}, apiDrained)
}

func apiDrained(reply *msg.DrainReply) api.Node {
	node := view.Node(reply.Node)
	for _, warning := range reply.Warnings {
		node.Warnings = append(node.Warnings, api.Fault{Message: warning})
	}
	return node
}

func purge(c *call) error { return relay(c, transport.NodePurge, c.objectRequest(), view.Node) }

// duration reads an option of the body.
func (c *call) duration(name, text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		c.Faultf("%s must be a duration such as 30m, not %.80q", name, text)
	}
	return d
}
