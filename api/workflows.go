package api

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// WorkflowSummary is a workflow's line in a list.
type WorkflowSummary struct {
	Name       string            `json:"name"`
	Namespace  string            `json:"namespace"`
	UID        string            `json:"uid"`
	Labels     map[string]string `json:"labels,omitempty"`
	Phase      Phase             `json:"phase"`
	Message    string            `json:"message,omitempty"`
	Priority   int32             `json:"priority,omitempty"`
	Progress   string            `json:"progress"`
	CreatedAt  time.Time         `json:"createdAt"`
	StartedAt  time.Time         `json:"startedAt,omitzero"`
	FinishedAt time.Time         `json:"finishedAt,omitzero"`
	// Suspended is set while the whole workflow is suspended. A waiting suspend step does not set it.
	Suspended bool `json:"suspended,omitempty"`
}

// WorkflowListOptions filter a list of workflows.
type WorkflowListOptions struct {
	Query
	Page
	Phases []Phase
	// Name is the whole name. The archive may have many workflows of one name.
	Name string
	// Prefix is how the name begins.
	Prefix string
	// Contains is any part of the name. It has no index, so it is slow in a long list.
	Contains string
	UID      string
	// Selector tests labels: k=v, k!=v, k and !k, joined by commas.
	Selector string
	// Template is what the workflows were started from: a WorkflowTemplate's NAME, cluster-template/NAME or cron/NAME.
	Template string
	// Created and Finished keep the workflows that were created, or that finished, within a period.
	Created, Finished Period
	// Archived lists the archive instead.
	Archived bool
}

// Period is the time from Since up to, but without, Until. A zero time leaves that end open.
type Period struct{ Since, Until time.Time }

// Workflows lists a page of workflows, newest first.
func (c *Client) Workflows(ctx context.Context, options WorkflowListOptions) ([]WorkflowSummary, Meta, error) {
	query := ListOptions{options.Query, options.Page}.values()
	setList(query, "phase", options.Phases)
	setIfAny(query, "name", options.Name)
	setIfAny(query, "prefix", options.Prefix)
	setIfAny(query, "contains", options.Contains)
	setIfAny(query, "uid", options.UID)
	setIfAny(query, "selector", options.Selector)
	setIfAny(query, "template", options.Template)
	setTime(query, "since", options.Created.Since)
	setTime(query, "until", options.Created.Until)
	setTime(query, "finishedSince", options.Finished.Since)
	setTime(query, "finishedUntil", options.Finished.Until)
	if options.Archived {
		return get[[]WorkflowSummary](ctx, c, "/v1/archive", query)
	}
	return get[[]WorkflowSummary](ctx, c, "/v1/workflows", query)
}

// WorkflowOptions are the options of Workflow. With both parts omitted, the read costs the same at any size.
type WorkflowOptions struct {
	Query
	OmitNodes bool
	OmitSpec  bool
	// Archived reads the archived workflow that has the name as its UID, or the newest that had the name.
	Archived bool
}

func (o WorkflowOptions) partValues() url.Values {
	query := o.values()
	if o.OmitNodes {
		query.Set("nodes", "false")
	}
	if o.OmitSpec {
		query.Set("spec", "false")
	}
	return query
}

// Workflow reads one workflow. For the nodes of a large one, use OpenWorkflow.
func (c *Client) Workflow(ctx context.Context, name string, options WorkflowOptions) (*Workflow, Meta, error) {
	return get[*Workflow](ctx, c, pathIn(options.Archived, name), options.partValues())
}

func workflowPath(name string) string { return "/v1/workflow/" + segment(name) }

func pathIn(archive bool, name string) string {
	if archive {
		return "/v1/archive/" + segment(name)
	}
	return workflowPath(name)
}

// segment escapes a name for a path. Dots are escaped too, so that ".." stays a name.
func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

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
	// Like counts further steps that wait for the same thing and are not listed.
	Like int `json:"like,omitempty"`
}

// Why explains a workflow. The answer can depend on other workflows, so as a blocking query it returns after any write.
func (c *Client) Why(ctx context.Context, workflow string, q Query) (*Why, Meta, error) {
	return get[*Why](ctx, c, workflowPath(workflow)+"/why", q.values())
}

// WhyArchived is Why for the archived workflow that has a UID, or the newest that had a name.
func (c *Client) WhyArchived(ctx context.Context, workflow string, q Query) (*Why, Meta, error) {
	return get[*Why](ctx, c, pathIn(true, workflow)+"/why", q.values())
}

// StopOptions are the options of Stop.
type StopOptions struct {
	WriteOptions `json:"-"`
	// NodeFieldSelector, if set, fails only the waiting suspend steps that it matches. The workflow itself is not stopped.
	NodeFieldSelector string `json:"nodeFieldSelector,omitempty"`
	// Message is given to the steps that are failed.
	Message string `json:"message,omitempty"`
}

// Stop ends a workflow's tasks and lets its exit handlers run. It does not wait for either.
func (c *Client) Stop(ctx context.Context, workflow string, options StopOptions) (*Workflow, error) {
	return writeJSON[*Workflow](ctx, c, http.MethodPost, workflowPath(workflow)+"/stop", options, options.WriteOptions)
}

// Terminate ends a workflow's tasks as Stop does, but runs no exit handlers.
func (c *Client) Terminate(ctx context.Context, workflow string, options WriteOptions) (*Workflow, error) {
	return write[*Workflow](ctx, c, http.MethodPost, workflowPath(workflow)+"/terminate", options)
}

// Suspend lets no further step of a workflow start. Running tasks go on.
func (c *Client) Suspend(ctx context.Context, workflow string, options WriteOptions) (*Workflow, error) {
	return write[*Workflow](ctx, c, http.MethodPost, workflowPath(workflow)+"/suspend", options)
}

// ResumeOptions are the options of Resume.
type ResumeOptions struct {
	WriteOptions `json:"-"`
	// NodeFieldSelector, if set, resumes only the suspend steps that it matches. The workflow itself is not resumed.
	NodeFieldSelector string `json:"nodeFieldSelector,omitempty"`
	// SuspensionOnly only lifts the workflow's suspension, and never ends a suspend step. It cannot be combined with a selector.
	SuspensionOnly bool `json:"suspensionOnly,omitempty"`
}

// Resume undoes Suspend. If the workflow is not suspended, it ends its waiting suspend steps as Succeeded.
// Without a selector, the workflow's Warnings name the suspend steps that still wait.
func (c *Client) Resume(ctx context.Context, workflow string, options ResumeOptions) (*Workflow, error) {
	return writeJSON[*Workflow](ctx, c, http.MethodPost, workflowPath(workflow)+"/resume", options, options.WriteOptions)
}

// SetOptions are the options of Set.
type SetOptions struct {
	WriteOptions `json:"-"`
	// NodeFieldSelector must match a waiting suspend step.
	NodeFieldSelector string `json:"nodeFieldSelector"`
	// Phase is Succeeded, Failed or Error to end the steps, or empty to leave them waiting.
	Phase   Phase  `json:"phase,omitempty"`
	Message string `json:"message,omitempty"`
	// OutputParameters are values for the steps' supplied outputs. Each can be set once.
	OutputParameters []Parameter `json:"outputParameters,omitempty"`
}

// Set changes waiting suspend steps.
func (c *Client) Set(ctx context.Context, workflow string, options SetOptions) (*Workflow, error) {
	return writeJSON[*Workflow](ctx, c, http.MethodPost, workflowPath(workflow)+"/set", options, options.WriteOptions)
}

// RetryOptions are the options of Retry.
type RetryOptions struct {
	WriteOptions `json:"-"`
	// Archived looks only in the archive, where a UID is a name too. Otherwise the archive is the second place to look.
	Archived bool `json:"-"`
	// RestartSuccessful also reruns the successful steps that NodeFieldSelector matches.
	RestartSuccessful bool   `json:"restartSuccessful,omitempty"`
	NodeFieldSelector string `json:"nodeFieldSelector,omitempty"`
	// Parameters override the workflow's own.
	Parameters []Parameter `json:"parameters,omitempty"`
}

// Retry runs the failed parts of a finished workflow again. It returns before any step is reset: see WorkflowStatus.Resetting.
func (c *Client) Retry(ctx context.Context, workflow string, options RetryOptions) (*Workflow, error) {
	return writeJSON[*Workflow](ctx, c, http.MethodPost, pathIn(options.Archived, workflow)+"/retry", options, options.WriteOptions)
}

// ResubmitOptions are the options of Resubmit.
type ResubmitOptions struct {
	WriteOptions `json:"-"`
	// Archived is as in RetryOptions.
	Archived bool `json:"-"`
	// Memoized keeps the successful steps of a failed workflow instead of running them again.
	Memoized bool `json:"memoized,omitempty"`
	// Parameters override the workflow's own.
	Parameters []Parameter `json:"parameters,omitempty"`
}

// Resubmit starts a new workflow from another's spec, and returns the new one.
func (c *Client) Resubmit(ctx context.Context, workflow string, options ResubmitOptions) (*Workflow, error) {
	return writeJSON[*Workflow](ctx, c, http.MethodPost, pathIn(options.Archived, workflow)+"/resubmit", options, options.WriteOptions)
}

// DeleteWorkflow hides a workflow at once. Its tasks are terminated and its rows removed in the background.
func (c *Client) DeleteWorkflow(ctx context.Context, workflow string, options WriteOptions) (*Workflow, error) {
	return write[*Workflow](ctx, c, http.MethodDelete, workflowPath(workflow), options)
}

// DeleteArchived removes the archived workflow that has a UID, or the newest that had a name.
func (c *Client) DeleteArchived(ctx context.Context, workflow string, options WriteOptions) (*Workflow, error) {
	return write[*Workflow](ctx, c, http.MethodDelete, pathIn(true, workflow), options)
}
