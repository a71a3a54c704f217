package api

import (
	"context"
	"net/http"
)

// Secret describes values that only tasks get to see. No call returns them.
type Secret struct {
	Metadata Metadata `json:"metadata"`
	Type     string   `json:"type,omitempty"`
	Keys     []string `json:"keys"`
}

// Secrets lists a page of Secrets.
func (c *Client) Secrets(ctx context.Context, options ListOptions) ([]Secret, Meta, error) {
	return get[[]Secret](ctx, c, "/v1/secrets", options.values())
}

// Secret describes one Secret.
func (c *Client) Secret(ctx context.Context, name string, q Query) (*Secret, Meta, error) {
	return get[*Secret](ctx, c, secretPath(name), q.values())
}

// DeleteSecret removes a Secret and returns its name and namespace.
func (c *Client) DeleteSecret(ctx context.Context, name string, options WriteOptions) (*Secret, error) {
	return write[*Secret](ctx, c, request{method: http.MethodDelete, path: secretPath(name)}, options)
}

func secretPath(name string) string { return "/v1/secret/" + segment(name) }
