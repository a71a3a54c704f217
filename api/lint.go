package api

import (
	"context"
	"net/http"
	"net/url"
)

// LintResult is what there is to say about a file that has no faults.
type LintResult struct {
	Warnings []Fault `json:"warnings"`
}

// LintOptions are the options of Lint.
type LintOptions struct {
	// File is what faults call the file.
	File string
	// Submit also refuses what Client.Submit would of the file's objects and references, and takes its rights.
	// The file may hold several Workflows, of one namespace.
	Submit bool
	// Apply, with Submit, checks for a submission that has SubmitOptions.Apply.
	Apply bool
}

// Lint checks a file against the stored templates, and stores nothing. Its faults come in an Error.
func (c *Client) Lint(ctx context.Context, file []byte, options LintOptions) (*LintResult, error) {
	query := url.Values{}
	setIfAny(query, "file", options.File)
	if options.Submit {
		query.Set("submit", "true")
	}
	if options.Apply {
		query.Set("apply", "true")
	}
	return write[*LintResult](ctx, c, request{method: http.MethodPost, path: "/v1/lint", query: query, body: file}, WriteOptions{})
}
