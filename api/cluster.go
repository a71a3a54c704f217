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

// CheckResult is the outcome of checking the invariants on live state.
type CheckResult struct {
	Index     uint64   `json:"index"`
	Workflows int      `json:"workflows"`
	Steps     int      `json:"steps"`
	Breaches  []string `json:"breaches"`
	// Digest stands for the whole state. Servers at one index have equal digests.
	Digest string `json:"digest"`
}

// Check tests the invariants on the cluster's state.
func (c *Client) Check(ctx context.Context, q Query) (*CheckResult, Meta, error) {
	return get[*CheckResult](ctx, c, "/v1/operator/check", q.values())
}

// ArchiveFinished moves every finished workflow, of any namespace, to the archive, and returns when that is done.
func (c *Client) ArchiveFinished(ctx context.Context, options WriteOptions) error {
	_, err := write[struct{}](ctx, c, request{method: http.MethodPut, path: "/v1/system/gc"}, options)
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
	return write[*Scheduler](ctx, c, request{method: http.MethodPost, path: "/v1/operator/scheduler/pause"}, options)
}

// ResumeScheduler ends a pause.
func (c *Client) ResumeScheduler(ctx context.Context, options WriteOptions) (*Scheduler, error) {
	return write[*Scheduler](ctx, c, request{method: http.MethodPost, path: "/v1/operator/scheduler/resume"}, options)
}
