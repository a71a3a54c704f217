package api

import (
	"context"
	"net/http"
	"time"
)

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
	Since   time.Time         `json:"since,omitzero"`
	Labels  map[string]string `json:"labels,omitempty"`
	Taints  []Taint           `json:"taints,omitempty"`
	Drivers []string          `json:"drivers"`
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
	// Warnings come with the answer to a drain. They name the artifacts and claims that only this node has.
	Warnings []Fault `json:"warnings,omitempty"`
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
}

// DrainNode keeps new work off a node. node is its name, its ID or the beginning of its ID.
func (c *Client) DrainNode(ctx context.Context, node string, options DrainOptions) (*Node, error) {
	body := map[string]string{}
	if options.Deadline != nil {
		body["deadline"] = options.Deadline.String()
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
