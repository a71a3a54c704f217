package structs

// Index counts committed plans. It starts at FirstIndex and never falls.
type Index uint64

// FirstIndex is the index of an empty cluster. It is not 0, which in a query means "do not block".
const FirstIndex Index = 1

// Cluster is the one row of cluster-wide counters. Every plan writes it.
type Cluster struct {
	Index          Index
	LastWorkflow   WorkflowID
	LastAllocation AllocationID
	LastCleanup    uint64
	// Round is the round of the last step placed; see Workflow.Round.
	Round uint64
	// NewNodes is set while a node may suit a step in a QueueUnmatched.
	NewNodes bool
	// Turn is the last workflow whose cursors were served.
	Turn WorkflowID
}

// ClusterKey is the key of the Cluster row.
const ClusterKey = "cluster"

func (*Cluster) Table() Table { return TableCluster }
func (*Cluster) Key() string  { return ClusterKey }
