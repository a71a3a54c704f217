package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"
)

// The values of Server.Role.
const (
	RoleLeader   = "leader"
	RoleVoter    = "voter"
	RoleNonVoter = "non-voter"
	// RoleNone is that of a server which gossip knows and Raft does not.
	RoleNone = "none"
)

// Server is an agent that takes part in Raft, or would like to.
type Server struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Version     string `json:"version,omitempty"`
	RPCAddress  string `json:"rpcAddress"`
	SerfAddress string `json:"serfAddress,omitempty"`
	// Status is what gossip says: alive, failed, foreign (of another cluster) or unknown.
	Status string `json:"status"`
	// Role is RoleLeader, RoleVoter, RoleNonVoter or RoleNone.
	Role string `json:"role"`
	// Healthy is set if it answers, hears from a leader, and has nearly all of Raft's log, which ends at LastIndex.
	Healthy   bool   `json:"healthy"`
	LastIndex uint64 `json:"lastIndex"`
}

// Servers lists the servers as the one that answers sees them. It needs no leader.
func (c *Client) Servers(ctx context.Context) ([]Server, error) {
	servers, _, err := get[[]Server](ctx, c, "/v1/servers", nil)
	return servers, err
}

// AwaitServers is Servers once they differ, in more than LastIndex, from the answer that had the tag, or once wait has passed.
// It returns the new answer's tag. With no tag it does not wait.
func (c *Client) AwaitServers(ctx context.Context, tag string, wait time.Duration) ([]Server, string, error) {
	var servers []Server
	header, err := c.send(ctx, request{
		method: http.MethodGet, path: "/v1/servers", query: url.Values{"unchanged": {tag}, "wait": {wait.String()}}, patience: min(wait, maxWait) + patience,
		take: func(response *http.Response) error { return json.NewDecoder(response.Body).Decode(&servers) },
	})
	return servers, header.Get("ETag"), err
}

// Peers lists the members of Raft.
func (c *Client) Peers(ctx context.Context, q Query) ([]Server, error) {
	peers, _, err := get[[]Server](ctx, c, "/v1/operator/raft/peers", q.values())
	return peers, err
}

// RemovePeer takes a server that is down out of the cluster. It is given by its name, ID or RPC address.
func (c *Client) RemovePeer(ctx context.Context, server string) (*Server, error) {
	return write[*Server](ctx, c, request{method: http.MethodDelete, path: "/v1/operator/raft/peer/" + segment(server)}, WriteOptions{})
}

// TransferLeadership makes a server the leader, or with no name the fittest other one. It returns the new leader.
func (c *Client) TransferLeadership(ctx context.Context, server string) (*Server, error) {
	body := struct {
		To string `json:"to,omitempty"`
	}{server}
	return writeJSON[*Server](ctx, c, http.MethodPost, "/v1/operator/raft/transfer", body, WriteOptions{})
}

// backupPatience is how long a cluster may take to pack or to load its whole state.
const backupPatience = time.Hour

// Backup returns the whole state at one index. It holds the values of Secrets.
func (c *Client) Backup(ctx context.Context, q Query) (backup []byte, meta Meta, err error) {
	take := func(response *http.Response) (err error) {
		backup, err = io.ReadAll(response.Body)
		return err
	}
	header, err := c.send(ctx, request{method: http.MethodGet, path: "/v1/operator/snapshot", query: q.values(), take: take, patience: backupPatience})
	return backup, readMeta(header), err
}

// Restored gives the index at which the state goes on after a restore.
type Restored struct {
	Index uint64 `json:"index"`
}

// Restore replaces the whole state, tokens included, by a backup's, and pauses scheduling.
func (c *Client) Restore(ctx context.Context, backup []byte, options WriteOptions) (*Restored, error) {
	return write[*Restored](ctx, c, request{method: http.MethodPut, path: "/v1/operator/snapshot", body: backup, patience: backupPatience}, options)
}
