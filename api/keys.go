package api

import (
	"context"
	"net/http"
)

// KeyedArtifact is an artifact that a node keeps under a key, because its namespace has no repository.
type KeyedArtifact struct {
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
	// Bytes is its size as it is stored.
	Bytes int64 `json:"bytes"`
	// NodeID is the node that has it. Node is that node's name, and is absent if the node has been purged.
	NodeID string `json:"nodeId,omitempty"`
	Node   string `json:"node,omitempty"`
}

// KeyedArtifacts lists a page of the artifacts that nodes keep under a key, in the order of their keys.
func (c *Client) KeyedArtifacts(ctx context.Context, options ListOptions) ([]KeyedArtifact, Meta, error) {
	return get[[]KeyedArtifact](ctx, c, "/v1/keyed-artifacts", options.values())
}

// DeleteKeyedArtifact removes the artifact that a node keeps under a key, and returns that key and its namespace.
func (c *Client) DeleteKeyedArtifact(ctx context.Context, key string, options WriteOptions) (*KeyedArtifact, error) {
	return write[*KeyedArtifact](ctx, c, http.MethodDelete, "/v1/keyed-artifact/"+segment(key), options)
}
