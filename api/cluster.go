package api

import (
	"context"
	"net/http"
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

// Nodes lists a page of the machines that run tasks.
func (c *Client) Nodes(ctx context.Context, options ListOptions) ([]Node, Meta, error) {
	return get[[]Node](ctx, c, "/v1/nodes", options.values())
}

// Allocations lists a page of the live allocations.
func (c *Client) Allocations(ctx context.Context, options ListOptions) ([]Allocation, Meta, error) {
	return get[[]Allocation](ctx, c, "/v1/allocations", options.values())
}

// Check tests the invariants on the cluster's state.
func (c *Client) Check(ctx context.Context, q Query) (*CheckResult, Meta, error) {
	return get[*CheckResult](ctx, c, "/v1/operator/check", q.values())
}

// Collect moves every finished workflow, of any namespace, to the archive, and returns when that is done.
func (c *Client) Collect(ctx context.Context, options WriteOptions) error {
	_, err := write[struct{}](ctx, c, request{method: http.MethodPut, path: "/v1/system/gc"}, options)
	return err
}
