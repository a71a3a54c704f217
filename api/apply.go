package api

import (
	"context"
	"net/http"
	"net/url"
)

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
	// Change is created, updated, unchanged, or differs: another object of that name exists and was left alone.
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
	if options.CreateOnly {
		query.Set("createOnly", "true")
	}
	return write[*ApplyResult](ctx, c, request{method: http.MethodPost, path: "/v1/apply", query: query, body: file}, options.WriteOptions)
}
