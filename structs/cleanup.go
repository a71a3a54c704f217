package structs

// Cleanup orders a node to remove all that it keeps of some finished allocations. It stays until the node confirms it.
type Cleanup struct {
	Node NodeID
	ID   uint64
	// Workflow, unless zero, waits for this order. Its Cleaning counts the allocations, and its Collecting the artifacts.
	Workflow    WorkflowID
	Allocations []AllocationID
	// Artifacts are to be deleted, from the node or from a repository. Claims are volumes whose folders the node is to remove.
	Artifacts []ArtifactOrder
	Claims    []string
	// Step saved the artifacts in the allocation Saver. It shows how their deletion went, unless it has been retried since.
	Step  Seq
	Saver AllocationID
	// Index is the plan that gave the order.
	Index Index
}

func (*Cleanup) Table() Table  { return TableCleanups }
func (c *Cleanup) Key() string { return string(newKey().text(string(c.Node)).number(c.ID)) }

// Collection says when artifactGC deletes an artifact.
type Collection uint8

// The collections, in the order in which they fall due.
const (
	CollectNever Collection = iota
	CollectOnCompletion
	CollectOnDeletion
)

// Disposal schedules an artifact's deletion for when a workflow finishes or is deleted. It then becomes a Cleanup.
type Disposal struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Workflow WorkflowID
	When     Collection
	// Allocation saved the artifact on Node. Step is zero if another workflow saved it.
	Allocation AllocationID
	Node       NodeID
	Step       Seq
	Artifact   Artifact
}

func (*Disposal) Table() Table { return TableDisposals }
func (d *Disposal) Key() string {
	return string(newKey().number(uint64(d.Workflow)).number(uint64(d.When)).number(uint64(d.Allocation)).text(d.Artifact.Name))
}
