package api

import (
	"context"
	"strconv"
	"time"
)

// Span is a stretch of a step's time.
type Span struct {
	// Kind is backoff, parallelism, lock, node, person, timer, starting (placed, but its process has not started) or running.
	Kind string    `json:"kind"`
	From time.Time `json:"from"`
	// To is absent while the span lasts.
	To time.Time `json:"to,omitzero"`
}

// StepDetail is all about one step.
type StepDetail struct {
	Step    Step     `json:"step"`
	Inputs  *Inputs  `json:"inputs,omitempty"`
	Outputs *Outputs `json:"outputs,omitempty"`
	// Attempts are the last 100 of a Retry step, or of the one that this step is an attempt of, the latest last.
	Attempts []Step `json:"attempts,omitempty"`
	// Wait is what the step, or its latest attempt, waits for, unless that is only its children.
	Wait *Wait `json:"wait,omitempty"`
	// Supplied are the output parameters that a person may still set on a waiting suspend step.
	Supplied []Supplied `json:"supplied,omitempty"`
}

// Supplied is an output parameter that a person may set.
type Supplied struct {
	Name        string   `json:"name"`
	Default     *string  `json:"default,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	Description string   `json:"description,omitempty"`
}

// StepOptions are the options of Step.
type StepOptions struct {
	Query
	Archived bool
}

// Step reads one step. As a blocking query it returns after any write, until the workflow has finished.
func (c *Client) Step(ctx context.Context, workflow string, seq uint64, options StepOptions) (*StepDetail, Meta, error) {
	return get[*StepDetail](ctx, c, pathIn(options.Archived, workflow)+"/step/"+strconv.FormatUint(seq, 10), options.values())
}

// ChildrenOptions are the options of Children.
type ChildrenOptions struct {
	ListOptions
	// Phases, if any, are the ones to keep.
	Phases   []Phase
	Archived bool
}

// Children lists a page of one step's children, without its hooks.
func (c *Client) Children(ctx context.Context, workflow string, parent uint64, options ChildrenOptions) ([]Step, Meta, error) {
	query := options.values()
	query.Set("parent", strconv.FormatUint(parent, 10))
	for _, phase := range options.Phases {
		query.Add("phase", string(phase))
	}
	return get[[]Step](ctx, c, pathIn(options.Archived, workflow)+"/steps", query)
}

// TreeOptions are the options of Tree.
type TreeOptions struct {
	Query
	// Fold is as for Outline. The steps whose Seqs are in Open list up to 300 children all the same.
	Fold     int
	Open     []uint64
	Archived bool
}

// Tree is Outline with some steps unfolded.
func (c *Client) Tree(ctx context.Context, workflow string, options TreeOptions) ([]Step, Meta, error) {
	query := options.values()
	query.Set("fold", strconv.Itoa(options.Fold))
	setIfAny(query, "open", joinSeqs(options.Open))
	return get[[]Step](ctx, c, pathIn(options.Archived, workflow)+"/steps", query)
}
