package api

import (
	"context"
	"time"
)

// ClaimLocation is a volume claim, and the node that has its files.
type ClaimLocation struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Workflow has the claim among its volumeClaimTemplates. It is absent for a PersistentVolumeClaim.
	Workflow string `json:"workflow,omitempty"`
	// CreatedAt is when the PersistentVolumeClaim or the workflow was created.
	CreatedAt time.Time `json:"createdAt,omitzero"`
	// NodeID and Node are absent until a task has mounted the claim.
	NodeID string `json:"nodeId,omitempty"`
	Node   string `json:"node,omitempty"`
	// NodeStatus is the node's status, or NodePurged. Draining is set if that node is drained.
	NodeStatus string `json:"nodeStatus,omitempty"`
	Draining   bool   `json:"draining,omitempty"`
}

// NodePurged is the NodeStatus of a claim whose node has been purged.
const NodePurged = "purged"

// ClaimLocations lists a page of the PersistentVolumeClaims, and then of the workflows' own claims that a task has mounted.
func (c *Client) ClaimLocations(ctx context.Context, options ListOptions) ([]ClaimLocation, Meta, error) {
	return get[[]ClaimLocation](ctx, c, "/v1/claim-locations", options.values())
}
