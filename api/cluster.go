package api

import (
	"context"
	"net/http"
	"time"
)

// Health returns nil if an agent knows a leader and, where it runs tasks, its node is ready.
func (c *Client) Health(ctx context.Context) error {
	_, _, err := get[struct{}](ctx, c, "/v1/health", nil)
	return err
}

// Leader returns the leader's RPC address.
func (c *Client) Leader(ctx context.Context) (string, error) {
	leader, _, err := get[string](ctx, c, "/v1/status/leader", nil)
	return leader, err
}

// CheckResult is the outcome of checking the invariants on live state.
type CheckResult struct {
	Index     uint64   `json:"index"`
	Workflows int      `json:"workflows"`
	Steps     int      `json:"steps"`
	Breaches  []string `json:"breaches"`
	// Digest is a hash of the whole state. Servers at one index have equal digests.
	Digest string `json:"digest"`
}

// Check tests the invariants on the cluster's state.
func (c *Client) Check(ctx context.Context, q Query) (*CheckResult, Meta, error) {
	return get[*CheckResult](ctx, c, "/v1/operator/check", q.values())
}

// ArchiveFinished moves every finished workflow, of any namespace, to the archive, and returns when that is done.
func (c *Client) ArchiveFinished(ctx context.Context, options WriteOptions) error {
	_, err := write[struct{}](ctx, c, http.MethodPut, "/v1/system/gc", options)
	return err
}

// Scheduler says whether tasks are placed and timers fire. They are paused after a restore.
type Scheduler struct {
	Paused bool `json:"paused"`
}

// Scheduler reads whether scheduling is paused.
func (c *Client) Scheduler(ctx context.Context, q Query) (*Scheduler, Meta, error) {
	return get[*Scheduler](ctx, c, "/v1/operator/scheduler", q.values())
}

// PauseScheduler holds back placements, timers and retention. Running tasks go on.
func (c *Client) PauseScheduler(ctx context.Context, options WriteOptions) (*Scheduler, error) {
	return write[*Scheduler](ctx, c, http.MethodPost, "/v1/operator/scheduler/pause", options)
}

// ResumeScheduler ends a pause.
func (c *Client) ResumeScheduler(ctx context.Context, options WriteOptions) (*Scheduler, error) {
	return write[*Scheduler](ctx, c, http.MethodPost, "/v1/operator/scheduler/resume", options)
}

// The values of Server.Role.
const (
	RoleLeader   = "leader"
	RoleVoter    = "voter"
	RoleNonVoter = "non-voter"
	// RoleNone is that of a server which gossip knows and Raft does not.
	RoleNone = "none"
)

// Server is an agent that takes part in Raft, or has asked to.
type Server struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Version     string `json:"version,omitempty"`
	RPCAddress  string `json:"rpcAddress"`
	SerfAddress string `json:"serfAddress,omitempty"`
	// Status is the server's status in gossip: alive, failed, foreign (of another cluster) or unknown.
	Status string `json:"status"`
	// Role is RoleLeader, RoleVoter, RoleNonVoter or RoleNone.
	Role string `json:"role"`
	// Healthy is set if it answers, hears from a leader, reads the cluster's format, and has nearly all of Raft's log, which ends at LastIndex.
	Healthy   bool   `json:"healthy"`
	LastIndex uint64 `json:"lastIndex"`
	// Format is the newest stored format that it reads.
	Format int `json:"format,omitempty"`
	// DataFormat is the format that its data is in, and Migrating is set while rows of an older one are left.
	// Encrypted is set once everything on its disk is encrypted with its present key. All three are known only for a server that answers.
	DataFormat int  `json:"dataFormat,omitempty"`
	Migrating  bool `json:"migrating,omitempty"`
	Encrypted  bool `json:"encrypted,omitempty"`
}

// ServerListOptions are the options of Servers, whose answer has no index to block on.
type ServerListOptions struct {
	// Unchanged is Meta.Tag of an earlier answer. The read returns once the servers differ from that in more than LastIndex,
	// or once Wait has passed, which is as in Query.
	Unchanged string
	Wait      time.Duration
}

// Servers lists the servers as the one that answers sees them. It needs no leader.
func (c *Client) Servers(ctx context.Context, options ServerListOptions) ([]Server, Meta, error) {
	query := Query{Wait: options.Wait}.values()
	setIfAny(query, "unchanged", options.Unchanged)
	return get[[]Server](ctx, c, "/v1/servers", query)
}

// Peers lists the members of Raft. It never blocks, so it uses only q.Stale.
func (c *Client) Peers(ctx context.Context, q Query) ([]Server, Meta, error) {
	return get[[]Server](ctx, c, "/v1/operator/raft/peers", q.values())
}

// RemovePeer removes a server that is down from the cluster. server is its name, ID or RPC
// address. This call and TransferLeadership ignore the idempotency key.
func (c *Client) RemovePeer(ctx context.Context, server string, options WriteOptions) (*Server, error) {
	return write[*Server](ctx, c, http.MethodDelete, "/v1/operator/raft/peer/"+segment(server), options)
}

// TransferLeadership makes a server the leader, or with no name the fittest other one. It returns the new leader.
func (c *Client) TransferLeadership(ctx context.Context, server string, options WriteOptions) (*Server, error) {
	return writeJSON[*Server](ctx, c, http.MethodPost, "/v1/operator/raft/transfer", map[string]string{"to": server}, options)
}

// The values of Node.Status. Later versions may add more.
const (
	NodeReady        = "ready"
	NodeSettling     = "settling"
	NodeDisconnected = "disconnected"
	NodeLeft         = "left"
	NodeLost         = "lost"
)

// Node is a machine that runs tasks.
type Node struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Status is NodeReady, NodeSettling, NodeDisconnected, NodeLeft or NodeLost.
	Status string `json:"status"`
	// Since is when the status last changed.
	Since time.Time `json:"since,omitzero"`
	// Problems are what it last reported to be wrong with it. They keep new tasks off it, and are absent while it is healthy.
	Problems []NodeProblem     `json:"problems,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Taints   []Taint           `json:"taints,omitempty"`
	Drivers  []string          `json:"drivers"`
	// Version is the version of its agent. A node of the first release reports no version, abilities or supervisors.
	Version string `json:"version,omitempty"`
	// Abilities name what it can do, such as images or mask-secrets. A task is placed only where all that it needs is among them.
	Abilities []string `json:"abilities,omitempty"`
	// Supervisors lists first the one that takes new tasks, and then any that are finishing tasks from before an upgrade.
	Supervisors []Supervisor `json:"supervisors,omitempty"`
	Tasks       int          `json:"tasks"`
	MaxTasks    int          `json:"maxTasks"`
	// Capacity and Reserved count cpu in thousandths of a core, memory in bytes, and anything else in devices.
	Capacity map[string]int64 `json:"capacity,omitempty"`
	Reserved map[string]int64 `json:"reserved,omitempty"`
	// Draining keeps new work off it. Its tasks are stopped at DrainBy, if that is set.
	Draining bool      `json:"draining,omitempty"`
	DrainBy  time.Time `json:"drainBy,omitzero"`
	// Move is present while a drain is to move its logs, artifacts and claims, or has moved them.
	Move *Move `json:"move,omitempty"`
	// Warnings come with the answer to a drain. They say what stays on the node, if its files are not going to move.
	Warnings []Fault `json:"warnings,omitempty"`
}

// NodeProblem keeps new tasks off a node until the node finds it solved. The node's running tasks go on.
type NodeProblem struct {
	// Part is disk, memory, driver or supervisor.
	Part string `json:"part"`
	// Cause says what is wrong, and Remedy what to do about it.
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
	// Disables, if present, limits the problem to the tasks that need one of these abilities.
	Disables []string `json:"disables,omitempty"`
	// Since is when the servers heard of it.
	Since time.Time `json:"since,omitzero"`
}

// The statuses of a Move.
const (
	// MoveWaiting waits for the node's tasks to end, or for a receiver that is busy.
	MoveWaiting = "waiting"
	MoveCopying = "copying"
	// MoveFreeing has handed the files over, and waits for the node to remove its copies.
	MoveFreeing = "freeing"
	MoveDone    = "done"
	// MoveImpossible leaves the files on the node, since there is no other, or this one is away or too old.
	MoveImpossible = "impossible"
	// MoveFailed leaves them too, since none of the other nodes could take them.
	MoveFailed = "failed"
)

// Move says how far a drained node is with handing over its logs, artifacts and claims.
type Move struct {
	// Status is MoveWaiting, MoveCopying, MoveFreeing, MoveDone, MoveImpossible or MoveFailed.
	Status string `json:"status"`
	// To is the name of the receiver, and Bytes about how much that has been sent.
	To    string `json:"to,omitempty"`
	Bytes int64  `json:"bytes,omitempty"`
	// ShortfallBytes is about how much room the receiver's disk budget lacks for the files. Older files there give way to them.
	ShortfallBytes int64 `json:"shortfallBytes,omitempty"`
	// Problem says what keeps the files from moving.
	Problem string `json:"problem,omitempty"`
}

// Supervisor is a process that runs a node's tasks. One of the first release reports no version or abilities.
type Supervisor struct {
	PID       int      `json:"pid"`
	Version   string   `json:"version,omitempty"`
	Abilities []string `json:"abilities,omitempty"`
	// Retiring is set if it takes no new tasks, and exits once its last has ended.
	Retiring bool `json:"retiring,omitempty"`
}

// Taint keeps the tasks that do not tolerate it off a node.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// Nodes lists a page of the machines that run tasks.
func (c *Client) Nodes(ctx context.Context, options ListOptions) ([]Node, Meta, error) {
	return get[[]Node](ctx, c, "/v1/nodes", options.values())
}

// DrainOptions are the options of DrainNode.
type DrainOptions struct {
	WriteOptions
	// Deadline, if set, is how long the node's tasks may still run. They then end as Error.
	Deadline *time.Duration
	// To names the node that is to take its logs, artifacts and claims. NoMove leaves them where they are.
	To     string
	NoMove bool
}

// DrainNode keeps new work off a node, and moves its files once its tasks have ended. node is its name, its ID or the beginning of its ID.
func (c *Client) DrainNode(ctx context.Context, node string, options DrainOptions) (*Node, error) {
	body := struct {
		Deadline string `json:"deadline,omitempty"`
		To       string `json:"to,omitempty"`
		NoMove   bool   `json:"noMove,omitempty"`
	}{To: options.To, NoMove: options.NoMove}
	if options.Deadline != nil {
		body.Deadline = options.Deadline.String()
	}
	return writeJSON[*Node](ctx, c, http.MethodPut, "/v1/node/"+segment(node)+"/drain", body, options.WriteOptions)
}

// UndrainNode lets a node have work again.
func (c *Client) UndrainNode(ctx context.Context, node string, options WriteOptions) (*Node, error) {
	return write[*Node](ctx, c, http.MethodDelete, "/v1/node/"+segment(node)+"/drain", options)
}

// PurgeNode forgets a node that is not connected, and ends its tasks as Error without waiting for their leases.
func (c *Client) PurgeNode(ctx context.Context, node string, options WriteOptions) (*Node, error) {
	return write[*Node](ctx, c, http.MethodDelete, "/v1/node/"+segment(node), options)
}
