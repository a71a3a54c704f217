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

// Lint checks a file against the stored templates, and stores nothing. name is what faults call it. They come in an Error.
func (c *Client) Lint(ctx context.Context, name string, file []byte) (*LintResult, error) {
	query := url.Values{}
	setIfAny(query, "file", name)
	return write[*LintResult](ctx, c, request{method: http.MethodPost, path: "/v1/lint", query: query, body: file}, WriteOptions{})
}
