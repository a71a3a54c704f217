package http

import (
	"context"
	"encoding/json"
	"time"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/docs"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// agentRoutes are about the agent itself: its health, its metrics and its profiles.
var agentRoutes = []Route{
	route("GET /v1/health", "getHealth", NeedsNothing, replies(health), "Check that a leader serves, and that the agent's node is ready and healthy").stateless(),
	route("GET /v1/health/live", "getLiveness", NeedsNothing, replies(live), "Check that the process serves").stateless(),
	route("GET /v1/status/leader", "getLeader", NeedsAnyRead, replies(leader),
		"Read the leader's RPC address. It is empty if there is no leader.").stateless(),
	route("GET /v1/openapi.json", "getOpenAPI", NeedsNothing, replies(openAPI), "Read this document").stateless(),

	// These lie outside /v1, and so are not in the OpenAPI document.
	route("GET /metrics", "", NeedsMetrics, Handler{serve: scrape}, "Read the agent's metrics").stateless(),
	route("GET "+profilesPath+"{name...}", "", NeedsOperator, Handler{serve: profile}, "Read one of the agent's profiles").stateless(),
}

type healthReply struct {
	// Status is "ok".
	Status string `json:"status"`
	// NodeProblems are those of the node of an agent that is also a server. Any other agent answers 503 while it has one.
	NodeProblems []api.NodeProblem `json:"nodeProblems,omitempty"`
}

func live(*call) (healthReply, error) { return healthReply{Status: "ok"}, nil }

func health(c *call) (healthReply, error) {
	if err := c.config.Health(); err != nil {
		return healthReply{}, msg.Errorf(msg.CodeUnavailable, "%v", err)
	}
	reply, err := live(c)
	if c.config.Problems != nil {
		reply.NodeProblems = lists.Map(c.config.Problems(), view.NodeProblem)
	}
	return reply, err
}

func leader(c *call) (string, error) {
	return askAs(c, transport.StatusLeader, &msg.QueryOptions{Stale: true}, func(r *msg.LeaderReply) string { return r.Address })
}

// openAPI needs neither a token nor a leader, since the document says nothing about the cluster.
func openAPI(*call) (json.RawMessage, error) { return docs.OpenAPI, nil }

// scrapeAuthTimeout is how long a scrape waits for a server to check its token. Prometheus gives up after ten seconds.
const scrapeAuthTimeout = 2 * time.Second

func scrape(c *call) error {
	if err := c.mayScrape(); err != nil {
		return err
	}
	c.SetWriteTimeout(limits.ReplyTimeout)
	c.config.Metrics.ServeHTTP(c.Writer, c.Request)
	return nil
}

// mayScrape returns nil if the caller may read the metrics. A client agent that cannot reach the servers still serves its own user and root,
// if no tokens are involved: they can inspect its process anyway, and its metrics name nothing in the cluster.
func (c *call) mayScrape() error {
	ctx, cancel := context.WithTimeout(c.Context(), scrapeAuthTimeout)
	defer cancel()
	bounded := *c.Exchange
	bounded.Request = c.Request.WithContext(ctx)
	err := (&call{Exchange: &bounded}).needs(structs.RightMetrics)
	unreachable := ctx.Err() != nil || msg.CodeOf(err) == msg.CodeUnavailable
	if err == nil || !unreachable || c.config.Metrics.HasServer() {
		return err
	}
	if c.config.NeedsToken || c.config.userOf(c.Request).Token != "" || c.config.Owner.check(c.Request) != nil {
		return msg.Errorf(msg.CodeUnavailable, "no server answers, so no token can be checked")
	}
	return nil
}
