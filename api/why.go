package api

import (
	"context"
	"time"
)

// Why says in plain words what a workflow waits for.
type Why struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Phase     Phase    `json:"phase"`
	Summary   string   `json:"summary"`
	Notes     []string `json:"notes,omitempty"`
	Waits     []Wait   `json:"waits"`
	// More counts the waiting steps that Waits leaves out.
	More int `json:"more,omitempty"`
	// Cycles describes each ring of workflows that wait for each other's locks.
	Cycles []string `json:"cycles,omitempty"`
	// Behind names, as NAMESPACE/NAME, the first few other workflows that a stuck one waits for.
	Behind []string `json:"behind,omitempty"`
	// Stuck is set when only a person can move the workflow on.
	Stuck bool `json:"stuck"`
	// Paused is set while the cluster's scheduling is paused.
	Paused bool `json:"paused,omitempty"`
	// Suspended is set while the workflow itself is suspended.
	Suspended bool `json:"suspended,omitempty"`
}

// Wait is what one unfinished step waits for.
type Wait struct {
	Seq         uint64 `json:"seq"`
	Step        string `json:"step"`
	DisplayName string `json:"displayName"`
	// Reason is one of the words of Step.WaitsFor, and Text a sentence about it.
	Reason string `json:"reason"`
	Text   string `json:"text"`
	// Until is when a backoff or a timer ends.
	Until time.Time `json:"until,omitzero"`
	// Place is the step's place in the queue of Lock.
	Lock  string `json:"lock,omitempty"`
	Place int    `json:"place,omitempty"`
	// Resumable is set for a suspend step that waits, for a person or for its duration.
	Resumable bool `json:"resumable,omitempty"`
	// Outputs are those of a suspend step that must be set before it can be resumed.
	Outputs []string `json:"outputs,omitempty"`
	// Like counts further steps that wait for the same and are not listed.
	Like int `json:"like,omitempty"`
}

// Why explains a workflow. The answer can depend on other workflows, so as a blocking query it returns after any write.
func (c *Client) Why(ctx context.Context, workflow string, q Query) (*Why, Meta, error) {
	return get[*Why](ctx, c, workflowPath(workflow)+"/why", q.values())
}
