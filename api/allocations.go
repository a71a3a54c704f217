package api

import (
	"context"
	"time"
)

// Allocation is one attempt to run one step's task on one node.
type Allocation struct {
	ID         string    `json:"id"`
	Namespace  string    `json:"namespace"`
	Workflow   string    `json:"workflow"`
	Step       string    `json:"step"`
	Node       string    `json:"node"`
	Driver     string    `json:"driver,omitempty"`
	Phase      Phase     `json:"phase"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	ExitCode   *int      `json:"exitCode,omitempty"`
}

// Allocations lists a page of the live allocations.
func (c *Client) Allocations(ctx context.Context, options ListOptions) ([]Allocation, Meta, error) {
	return get[[]Allocation](ctx, c, "/v1/allocations", options.values())
}

// WorkflowAllocations lists a page of a workflow's allocations, live and finished. An absent workflow has none.
func (c *Client) WorkflowAllocations(ctx context.Context, workflow string, options ListOptions) ([]Allocation, Meta, error) {
	return get[[]Allocation](ctx, c, workflowPath(workflow)+"/allocations", options.values())
}
