package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// Finished reports whether the phase is a final one.
func (p Phase) Finished() bool { return p != "" && p != Pending && p != Running }

// Bad reports whether the phase is Failed or Error.
func (p Phase) Bad() bool { return p == Failed || p == Errored }

// SubmitOptions are the options of Submit.
type SubmitOptions struct {
	WriteOptions
	// File is what faults call the file.
	File string
	// FailFastStrategy, if set, overrides spec.failFastStrategy: Wait, Stop or Terminate.
	FailFastStrategy string
}

// Submit starts the one workflow of a YAML or JSON file, and creates the file's other objects where they are absent.
// A namespace in the file wins over the client's.
func (c *Client) Submit(ctx context.Context, file []byte, options SubmitOptions) (*Workflow, error) {
	return c.submit(ctx, "/v1/workflows", file, options)
}

// SubmitJob starts a Nomad batch job, written in HCL, as a workflow of the job's name.
// A finished workflow of that name moves to the archive.
func (c *Client) SubmitJob(ctx context.Context, file []byte, options SubmitOptions) (*Workflow, error) {
	return c.submit(ctx, "/v1/jobs", file, options)
}

func (c *Client) submit(ctx context.Context, path string, file []byte, options SubmitOptions) (*Workflow, error) {
	query := url.Values{}
	setIfAny(query, "file", options.File)
	setIfAny(query, "failFastStrategy", options.FailFastStrategy)
	return write[*Workflow](ctx, c, request{method: http.MethodPost, path: path, query: query, body: file}, options.WriteOptions)
}

// WorkflowListOptions filter a list of workflows.
type WorkflowListOptions struct {
	Query
	Page
	Phases []Phase
	// Prefix is how the name begins.
	Prefix string
	// Contains is any part of the name.
	Contains string
	// Selector tests labels: k=v, k!=v, k and !k, joined by commas.
	Selector string
	// Archived lists the archive instead.
	Archived bool
}

// Workflows lists a page of workflows, newest first.
func (c *Client) Workflows(ctx context.Context, options WorkflowListOptions) ([]WorkflowSummary, Meta, error) {
	phases := make([]string, len(options.Phases))
	for i, phase := range options.Phases {
		phases[i] = string(phase)
	}
	query := ListOptions{options.Query, options.Page}.values()
	setIfAny(query, "phase", strings.Join(phases, ","))
	setIfAny(query, "prefix", options.Prefix)
	setIfAny(query, "contains", options.Contains)
	setIfAny(query, "selector", options.Selector)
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

// Workflow reads one workflow.
func (c *Client) Workflow(ctx context.Context, name string, options WorkflowOptions) (*Workflow, Meta, error) {
	query := options.values()
	if options.OmitNodes {
		query.Set("nodes", "false")
	}
	if options.OmitSpec {
		query.Set("spec", "false")
	}
	return get[*Workflow](ctx, c, pathIn(options.Archived, name), query)
}

// Steps lists a page of a workflow's steps, by Seq.
func (c *Client) Steps(ctx context.Context, workflow string, options ListOptions) ([]Step, Meta, error) {
	return get[[]Step](ctx, c, workflowPath(workflow)+"/steps", options.values())
}

// Outline lists a workflow's steps depth first, hooks after children. Of a step with more than fold children
// it lists only a few, and sets Counts.Folded.
func (c *Client) Outline(ctx context.Context, workflow string, fold int, q Query) ([]Step, Meta, error) {
	return c.outline(ctx, workflowPath(workflow), fold, q)
}

// ArchivedOutline is Outline for a workflow in the archive.
func (c *Client) ArchivedOutline(ctx context.Context, workflow string, fold int, q Query) ([]Step, Meta, error) {
	return c.outline(ctx, archivePath(workflow), fold, q)
}

func (c *Client) outline(ctx context.Context, path string, fold int, q Query) ([]Step, Meta, error) {
	query := q.values()
	query.Set("fold", strconv.Itoa(fold))
	return get[[]Step](ctx, c, path+"/steps", query)
}

// WorkflowAllocations lists a page of a workflow's allocations, live and finished. An absent workflow has none.
func (c *Client) WorkflowAllocations(ctx context.Context, workflow string, options ListOptions) ([]Allocation, Meta, error) {
	return get[[]Allocation](ctx, c, workflowPath(workflow)+"/allocations", options.values())
}

func workflowPath(name string) string { return "/v1/workflow/" + segment(name) }
func archivePath(name string) string  { return "/v1/archive/" + segment(name) }

func pathIn(archive bool, name string) string {
	if archive {
		return archivePath(name)
	}
	return workflowPath(name)
}

// segment escapes a name for a path. Dots are escaped too, so that ".." stays a name.
func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }
