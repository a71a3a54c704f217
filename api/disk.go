package api

import "context"

// NodeDisk is the room that the logs, artifacts and claims of tasks take on a node.
type NodeDisk struct {
	// BudgetBytes is the node's -disk-budget.
	BudgetBytes int64 `json:"budgetBytes"`
	// Logs and Artifacts together count against the budget.
	Logs      DiskUse `json:"logs"`
	Artifacts DiskUse `json:"artifacts"`
	// KeepBudgetBytes is the node's -keep-budget.
	KeepBudgetBytes int64 `json:"keepBudgetBytes"`
	// ClaimBytes, for volume claims, and KeyedBytes, for artifacts that were saved under a key, together count against that. Neither is evicted.
	ClaimBytes int64 `json:"claimBytes"`
	KeyedBytes int64 `json:"keyedBytes"`
}

// DiskUse is the room that one kind of file takes on a node.
type DiskUse struct {
	Bytes int64 `json:"bytes"`
	// Evictions counts the tasks whose files the node has evicted since its agent started, and EvictedBytes is the room that they took.
	Evictions    int64 `json:"evictions"`
	EvictedBytes int64 `json:"evictedBytes"`
}

// NodeDisk asks a connected node how much of its disk budget it uses. node is its name, its ID or the beginning of its ID.
func (c *Client) NodeDisk(ctx context.Context, node string) (*NodeDisk, error) {
	disk, _, err := get[*NodeDisk](ctx, c, "/v1/node/"+segment(node)+"/disk", nil)
	return disk, err
}
