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
}

// Lint checks a file against the stored templates, and stores nothing. Its faults come in an Error.
func (c *Client) Lint(ctx context.Context, file []byte, options LintOptions) (*LintResult, error) {
	query := url.Values{}
	setIfAny(query, "file", options.File)
	return write[*LintResult](ctx, c, request{method: http.MethodPost, path: "/v1/lint", query: query, body: file}, WriteOptions{})
}
