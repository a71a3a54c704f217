package api

import (
	"context"
	"net/http"
)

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
	return write[*Workflow](ctx, c, http.MethodDelete, archivePath(workflow), options)
}
