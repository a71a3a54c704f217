package http

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// serversInterval is how often a waiting request looks again. A server's health is found by asking it, so no event tells of a change.
const serversInterval = time.Second

// listServers needs no leader, since it is what one asks when there is none.
func listServers(c *call) error {
	unchanged := strings.Trim(c.Query.Get("unchanged"), `"`)
	wait, err := time.ParseDuration(cmp.Or(c.Query.Get("wait"), limits.DefaultQueryWait.String()))
	if err != nil || wait < 0 {
		c.Reject("wait", "a duration such as 30s")
	}
	for deadline := time.Now().Add(min(wait, limits.MaxQueryWait)); ; {
		reply, err := ask(c, transport.OperatorMembers, &msg.QueryOptions{Stale: true})
		if err != nil {
			return err
		}
		servers := shapeAll(reply.Members, apiServer)
		tag, left := tagOf(servers), time.Until(deadline)
		if tag != unchanged || left <= 0 {
			c.Writer.Header().Set("ETag", `"`+tag+`"`)
			return c.Reply(servers)
		}
		if err := pause.For(c.Context(), min(serversInterval, left)); err != nil {
			return err
		}
	}
}

// tagOf leaves out the last index, which rises with every write.
func tagOf(servers []api.Server) string {
	sum := sha256.New()
	for _, server := range servers {
		server.LastIndex = 0
		fmt.Fprintf(sum, "%#v", server)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

func listPeers(c *call) error {
	return relay(c, transport.OperatorMembers, new(c.queryOptions()), func(r *msg.MembersReply) []api.Server {
		return slices.DeleteFunc(shapeAll(r.Members, apiServer), func(s api.Server) bool { return s.Role == api.RoleNone })
	})
}

func removePeer(c *call) error {
	return relay(c, transport.OperatorRemovePeer, &msg.PeerRequest{Server: c.name()}, func(m *msg.Member) api.Server { return apiServer(*m) })
}

type transferOptions struct {
	// To is a server's name, ID or RPC address. Without it the fittest other voter is chosen.
	To string `json:"to,omitempty"`
}

func transfer(c *call) error {
	o := optionsOf[transferOptions](c)
	request := &msg.TransferRequest{To: o.To}
	if o.To == "" {
		reply, err := ask(c, transport.OperatorMembers, &msg.QueryOptions{})
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(reply.Members, func(m msg.Member) bool { return m.Leader }); at >= 0 {
			request.From = reply.Members[at].ID
		}
	}
	return relay(c, transport.OperatorTransfer, request, func(m *msg.Member) api.Server { return apiServer(*m) })
}

func apiServer(m msg.Member) api.Server {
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

func saveBackup(c *call) error {
	reply, err := ask(c, transport.OperatorBackup, new(c.queryOptions()))
	if err != nil {
		return err
	}
	c.setMeta(reply.QueryMeta)
	c.Writer.Header().Set("Content-Type", "application/gzip")
	c.Writer.Header().Set("Content-Length", strconv.Itoa(len(reply.Data)))
	c.Allow(limits.BackupTimeout)
	_, _ = c.Writer.Write(reply.Data) // It fails only if the caller has gone.
	return nil
}

func restoreBackup(c *call) error {
	// Only an admin gets to fill the agent's memory.
	if _, err := ask(c, transport.TokenAccess, &msg.AccessRequest{Right: structs.RightAdmin}); err != nil {
		return err
	}
	_ = http.NewResponseController(c.Writer).SetReadDeadline(time.Now().Add(limits.BackupTimeout)) // The read reports a closed connection.
	data, err := c.Backup()
	if err != nil {
		return err
	}
	return relay(c, transport.OperatorRestore, &msg.RestoreRequest{RequestID: c.requestID(), Data: data},
		func(r *msg.RestoreReply) api.RestoreResult { return api.RestoreResult{Index: uint64(r.Index)} })
}
