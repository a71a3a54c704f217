package api

import (
	"context"
	"net/http"
	"net/url"
)

// SubmitOptions are the options of Submit.
type SubmitOptions struct {
	WriteOptions
	// File is what faults call the file.
	File string
	// FailFastStrategy, if set, overrides spec.failFastStrategy: Wait, Stop or Terminate.
	FailFastStrategy string
	// Apply also updates the file's stored objects, and needs the same rights as Client.Apply.
	Apply bool
}

// Submit starts the one workflow of a YAML or JSON file, and creates the file's other objects where they are absent.
// The workflow runs the file's templates. Without Apply, a stored ConfigMap or Secret with other values is a conflict.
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
	setFlag(query, "apply", options.Apply)
	return writeRequest[*Workflow](ctx, c, request{method: http.MethodPost, path: path, query: query, body: file}, options.WriteOptions)
}

// ApplyResult says what became of the objects of a file.
type ApplyResult struct {
	Objects  []ObjectChange `json:"objects"`
	Warnings []Fault        `json:"warnings,omitempty"`
}

// ObjectChange says what became of one object.
type ObjectChange struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Change is created, updated, unchanged or differs. The last means that a different object of that name exists and was left alone.
	Change string `json:"change"`
}

// The values of ObjectChange.Change.
const (
	ChangeCreated   = "created"
	ChangeUpdated   = "updated"
	ChangeUnchanged = "unchanged"
	ChangeDiffers   = "differs"
)

// ApplyOptions are the options of Apply.
type ApplyOptions struct {
	WriteOptions
	// File is what faults call the file.
	File string
	// CreateOnly leaves alone the objects that exist.
	CreateOnly bool
}

// Apply creates or updates the objects of a YAML or JSON file, all or none. It skips Workflows, with a warning.
func (c *Client) Apply(ctx context.Context, file []byte, options ApplyOptions) (*ApplyResult, error) {
	query := url.Values{}
	setIfAny(query, "file", options.File)
	setFlag(query, "createOnly", options.CreateOnly)
	return writeRequest[*ApplyResult](ctx, c, request{method: http.MethodPost, path: "/v1/apply", query: query, body: file}, options.WriteOptions)
}

// LintResult holds the warnings about a file that has no faults.
type LintResult struct {
	Warnings []Fault `json:"warnings"`
}

// LintOptions are the options of Lint.
type LintOptions struct {
	// File is what faults call the file.
	File string
	// Submit also checks the file's objects and references as Client.Submit would, and needs the same rights.
	// The file may hold several Workflows, of one namespace.
	Submit bool
	// Apply, with Submit, checks for a submission that has SubmitOptions.Apply.
	Apply bool
}

// Lint checks a file against the stored templates, and stores nothing. Its faults come in an Error.
func (c *Client) Lint(ctx context.Context, file []byte, options LintOptions) (*LintResult, error) {
	query := url.Values{}
	setIfAny(query, "file", options.File)
	setFlag(query, "submit", options.Submit)
	setFlag(query, "apply", options.Apply)
	return writeRequest[*LintResult](ctx, c, request{method: http.MethodPost, path: "/v1/lint", query: query, body: file}, WriteOptions{})
}
