package http

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

var operatorRoutes = []Route{
	route("GET /v1/servers", "listServers", NeedsAnyRead, replies(listServers),
		"List the servers, as the one that answers sees them. It needs no leader. The answer's `ETag` stands for all but `lastIndex`.",
		param("unchanged", anyText, "The `ETag` of an earlier answer. The request waits until that differs."),
		param("wait", `{"type": "string", "default": "5m"}`, "How long to wait for that, such as `30s`; at most 10 minutes.")).stateless(),
	route("GET /v1/operator/raft/peers", "listPeers", NeedsAnyRead, replies(listPeers), "List the members of Raft", staleParam).stateless(),
	route("DELETE /v1/operator/raft/peer/{name}", "removePeer", NeedsOperator, replies(removePeer), "Remove a server that is down").stateless(),
	route("POST /v1/operator/raft/transfer", "transferLeadership", NeedsOperator, withOptions(transfer), "Hand the leadership to another server").stateless(),
	route("GET /v1/operator/check", "check", NeedsOperator, replies(check), "Test the invariants on live state"),
	route("GET /v1/operator/snapshot", "saveBackup", NeedsOperator, streams(saveBackup, backupMedia), "Download the whole state, with the values of Secrets"),
	route("PUT /v1/operator/snapshot", "restoreBackup", NeedsOperator, withFile(restoreBackup, backupMedia),
		"Replace the whole state by a backup's, and pause scheduling"),
	route("GET /v1/operator/scheduler", "getScheduler", NeedsAnyRead, replies(getScheduler), "Read whether scheduling is paused"),
	route("POST /v1/operator/scheduler/pause", "pauseScheduler", NeedsOperator, pauseScheduler(true), "Hold back placements, timers and retention"),
	route("POST /v1/operator/scheduler/resume", "resumeScheduler", NeedsOperator, pauseScheduler(false), "End a pause of scheduling"),
}

// serversInterval is how often a waiting request lists the servers again. It must poll, since no event reports a change in their health.
const serversInterval = time.Second

// listServers needs no leader, since it is what an operator asks when there is none.
// With ?unchanged= it waits until the list's ETag differs from that.
func listServers(c *call) ([]api.Server, error) {
	unchanged := strings.Trim(c.Query.Get("unchanged"), `"`)
	deadline := time.Now().Add(min(c.wait(), limits.MaxQueryWait))
	for {
		servers, err := askAs(c, transport.OperatorMembers, &msg.QueryOptions{Stale: true}, apiServers)
		if err != nil {
			return nil, err
		}
		tag := etagOf(servers)
		left := time.Until(deadline)
		if tag != unchanged || left <= 0 {
			c.Writer.Header().Set("ETag", `"`+tag+`"`)
			return servers, nil
		}
		if err := pause.For(c.Context(), min(serversInterval, left)); err != nil {
			return nil, err
		}
	}
}

// etagOf hashes a list of servers. It leaves out the last index, which rises with every write.
func etagOf(servers []api.Server) string {
	sum := sha256.New()
	for _, server := range servers {
		server.LastIndex = 0
		fmt.Fprintf(sum, "%#v", server)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

func listPeers(c *call) ([]api.Server, error) {
	servers, err := askAs(c, transport.OperatorMembers, new(c.queryOptions()), apiServers)
	return slices.DeleteFunc(servers, func(s api.Server) bool { return s.Role == api.RoleNone }), err
}

func removePeer(c *call) (api.Server, error) {
	return askAs(c, transport.OperatorRemovePeer, &msg.PeerRequest{Server: c.name()}, apiServer)
}

type transferOptions struct {
	// To is a server's name, ID or RPC address. Without it the fittest other voter is chosen.
	To string `json:"to,omitempty"`
}

// transfer names the present leader if the caller names no successor, so that a repeated call does not move the leadership twice.
func transfer(c *call, o transferOptions) (api.Server, error) {
	request := &msg.TransferRequest{To: o.To}
	if o.To == "" {
		reply, err := ask(c, transport.OperatorMembers, &msg.QueryOptions{})
		if err != nil {
			return api.Server{}, err
		}
		if at := slices.IndexFunc(reply.Members, func(m msg.Member) bool { return m.Leader }); at >= 0 {
			request.From = reply.Members[at].ID
		}
	}
	return askAs(c, transport.OperatorTransfer, request, apiServer)
}

func apiServers(r *msg.MembersReply) []api.Server {
	return lists.Map(r.Members, func(m msg.Member) api.Server { return apiServer(&m) })
}

func apiServer(m *msg.Member) api.Server {
	server := api.Server{
		ID: m.ID, Name: m.Name, Version: m.Version, RPCAddress: m.RPCAddr, SerfAddress: m.SerfAddr,
		Status: string(m.Status), Role: api.RoleNone, Healthy: m.Healthy, LastIndex: m.LastIndex,
		Format: m.Format, DataFormat: m.Data.Format, Migrating: m.Data.Migrating, Encrypted: m.Data.Encrypted,
	}
	switch {
	case m.Leader:
		server.Role = api.RoleLeader
	case m.Voter:
		server.Role = api.RoleVoter
	case m.InRaft:
		server.Role = api.RoleNonVoter
	}
	return server
}

func check(c *call) (api.CheckResult, error) {
	return askAs(c, transport.OperatorCheck, new(c.queryOptions()), func(r *msg.CheckReply) api.CheckResult {
		return api.CheckResult{Index: uint64(r.Index), Workflows: r.Workflows, Steps: r.Steps, Breaches: append([]string{}, r.Breaches...), Digest: r.Digest}
	})
}

func getScheduler(c *call) (api.Scheduler, error) {
	return askAs(c, transport.SchedulerGet, new(c.queryOptions()), apiScheduler)
}

func pauseScheduler(paused bool) Handler {
	return withOptions(func(c *call, _ noOptions) (api.Scheduler, error) {
		return askAs(c, transport.SchedulerPause, &msg.PauseRequest{RequestID: c.requestID(), Paused: paused}, apiScheduler)
	})
}

func apiScheduler(r *msg.SchedulerReply) api.Scheduler { return api.Scheduler{Paused: r.Paused} }
