package api

import (
	"context"
	"strconv"
	"time"
)

// Step is one vertex of a workflow's status tree.
type Step struct {
	// Seq is unique in the workflow. Parent is the Seq of the step that contains this one or owns this hook; 0 for the root.
	Seq    uint64 `json:"seq"`
	Parent uint64 `json:"parent,omitempty"`
	// ID is what Argo knows the step by, a short hash that can collide in very large workflows.
	ID          string `json:"id"`
	Name        string `json:"name"`
	DisplayName string `json:"displayName"`
	// Type is Pod, HTTP, Steps, StepGroup, DAG, TaskGroup (any loop), Retry, Suspend or Skipped.
	Type       string    `json:"type"`
	Hook       bool      `json:"hook,omitempty"`
	Template   string    `json:"template,omitempty"`
	Phase      Phase     `json:"phase"`
	Message    string    `json:"message,omitempty"`
	Note       string    `json:"note,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// WaitsFor names what an unfinished step waits for: admission, parallelism, lock, backoff, timer, person, node, task, reset, child, hook or daemon.
	WaitsFor   string `json:"waitsFor,omitempty"`
	Allocation string `json:"allocation,omitempty"`
	Node       string `json:"node,omitempty"`
	ExitCode   *int   `json:"exitCode,omitempty"`
	// Progress is the last N/M that the task wrote to its progress file.
	Progress string  `json:"progress,omitempty"`
	Counts   *Counts `json:"counts,omitempty"`
	// Spans divide the step's time so far, in order and without gaps. They begin before StartedAt if the step had to wait to start.
	Spans []Span `json:"spans,omitempty"`
}

// Counts sums up the children of a loop, a step group, a Steps or a DAG step, or the attempts of a retry.
type Counts struct {
	// Total includes children that have not started. Queued ones wait in a queue, such as for a node. Failed includes Error.
	Total     int `json:"total"`
	Active    int `json:"active"`
	Queued    int `json:"queued"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Folded is set when the answer lists only a few of the children, failed and running ones first.
	Folded bool `json:"folded,omitempty"`
}

// Span is a stretch of a step's time.
type Span struct {
	// Kind is backoff, parallelism, lock, node, person, timer, starting (placed, but its process has not started) or running.
	Kind string    `json:"kind"`
	From time.Time `json:"from"`
	// To is absent while the span lasts.
	To time.Time `json:"to,omitzero"`
}

// StepDetail holds the details of one step.
type StepDetail struct {
	Step    Step     `json:"step"`
	Inputs  *Inputs  `json:"inputs,omitempty"`
	Outputs *Outputs `json:"outputs,omitempty"`
	// Attempts lists the last 100 attempts of a Retry step, oldest first. For an attempt, they are those of its Retry step.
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
	// Archived is as in WorkflowOptions.
	Archived bool
}

// Step reads one step. As a blocking query it returns after any write, until the workflow has finished.
func (c *Client) Step(ctx context.Context, workflow string, seq uint64, options StepOptions) (*StepDetail, Meta, error) {
	return get[*StepDetail](ctx, c, pathIn(options.Archived, workflow)+"/step/"+strconv.FormatUint(seq, 10), options.values())
}

// StepListOptions filter a list of steps.
type StepListOptions struct {
	Query
	Page
	// Parent, if set, keeps the children of the step with that Seq, without its hooks.
	Parent uint64
	// Phases, if any, are the ones to keep.
	Phases []Phase
	// Archived is as in WorkflowOptions.
	Archived bool
}

// Steps lists a page of a workflow's steps, by Seq.
func (c *Client) Steps(ctx context.Context, workflow string, options StepListOptions) ([]Step, Meta, error) {
	query := ListOptions{options.Query, options.Page}.values()
	if options.Parent > 0 {
		query.Set("parent", strconv.FormatUint(options.Parent, 10))
	}
	setList(query, "phase", options.Phases)
	return get[[]Step](ctx, c, pathIn(options.Archived, workflow)+"/steps", query)
}

// OutlineOptions are the options of Outline.
type OutlineOptions struct {
	Query
	// Fold is the most children that a step lists in full. Of more it lists only a few, and sets Counts.Folded.
	Fold int
	// Open holds the Seqs of steps that list up to 300 children, whatever Fold says.
	Open []uint64
	// Archived is as in WorkflowOptions.
	Archived bool
}

// Outline lists a workflow's steps depth first, hooks after children, in one answer that is bounded at any size.
func (c *Client) Outline(ctx context.Context, workflow string, options OutlineOptions) ([]Step, Meta, error) {
	query := options.values()
	query.Set("fold", strconv.Itoa(options.Fold))
	setList(query, "open", options.Open)
	return get[[]Step](ctx, c, pathIn(options.Archived, workflow)+"/steps", query)
}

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

// ArchivedAllocations is WorkflowAllocations for the archived workflow that has a UID, or the newest that had a name.
func (c *Client) ArchivedAllocations(ctx context.Context, workflow string, options ListOptions) ([]Allocation, Meta, error) {
	return get[[]Allocation](ctx, c, pathIn(true, workflow)+"/allocations", options.values())
}

// Graph is a picture of a workflow, laid out from top to bottom. It has no boxes until the workflow has a step.
type Graph struct {
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	// Boxes lists each frame before the boxes inside it.
	Boxes []Box  `json:"boxes"`
	Edges []Edge `json:"edges"`
}

// Box is a step, or a call that has not been reached.
type Box struct {
	// Key identifies the box. It is the same in every answer, even before the step exists.
	Key   string `json:"key"`
	Title string `json:"title"`
	// X and Y are the top left corner, on the whole canvas.
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	// Frame is set if its children lie inside it, below a title bar that is 36 high.
	Frame bool `json:"frame,omitempty"`
	// Step is absent until the call is reached.
	Step *Step `json:"step,omitempty"`
	// Wait is what the step, or its latest attempt, waits for, unless that is only its children.
	Wait *Wait `json:"wait,omitempty"`
	// Attempt is the latest attempt of a Retry step.
	Attempt *Step `json:"attempt,omitempty"`
}

// Edge leads from a box to one that runs after it.
type Edge struct {
	// From and To are keys of boxes.
	From   string  `json:"from"`
	To     string  `json:"to"`
	Points []Point `json:"points"`
}

// Point is a place on the canvas.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// GraphOptions are the options of Graph.
type GraphOptions struct {
	Query
	// Open unfolds the steps with these Seqs, and Close folds them.
	Open, Close []uint64
	// Archived is as in WorkflowOptions.
	Archived bool
}

// Graph draws a workflow. As a blocking query it returns after any write, until the workflow has finished.
func (c *Client) Graph(ctx context.Context, workflow string, options GraphOptions) (*Graph, Meta, error) {
	query := options.values()
	setList(query, "open", options.Open)
	setList(query, "close", options.Close)
	return get[*Graph](ctx, c, pathIn(options.Archived, workflow)+"/graph", query)
}
