package http

import (
	"encoding/json"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/docs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

type healthReply struct {
	// Status is "ok".
	Status string `json:"status"`
}

func live(c *call) error { return c.Reply(healthReply{"ok"}) }

func health(c *call) error {
	if err := c.config.Health(); err != nil {
		return msg.Errorf(msg.CodeUnavailable, "%v", err)
	}
	return live(c)
}

func leader(c *call) error {
	reply, err := ask(c, transport.StatusLeader, &msg.QueryOptions{Stale: true})
	if err != nil {
		return err
	}
	return c.Reply(reply.Address)
}

func collect(c *call) error {
	reply, err := ask(c, transport.SystemCollect, &msg.CollectRequest{RequestID: c.requestID()})
	if err != nil {
		return err
	}
	return c.Reply(reply)
}

func check(c *call) error {
	reply, err := ask(c, transport.OperatorCheck, new(c.queryOptions()))
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	return c.Reply(api.CheckResult{
		Index: uint64(reply.Index), Workflows: reply.Workflows, Steps: reply.Steps, Breaches: append([]string{}, reply.Breaches...), Digest: reply.Digest,
	})
}

func getScheduler(c *call) error {
	reply, err := ask(c, transport.SchedulerGet, new(c.queryOptions()))
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	return c.Reply(api.Scheduler{Paused: reply.Paused})
}

func pauseScheduler(paused bool) func(*call) error {
	return func(c *call) error {
		optionsOf[struct{}](c)
		return relay(c, transport.SchedulerPause, &msg.PauseRequest{RequestID: c.requestID(), Paused: paused},
			func(r *msg.SchedulerReply) api.Scheduler { return api.Scheduler{Paused: r.Paused} })
	}
}

// describe needs neither a token nor a leader, since the document says nothing of the cluster.
func describe(c *call) error { return c.Reply(json.RawMessage(docs.OpenAPI)) }
