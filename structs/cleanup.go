package structs

// Cleanup orders a node to remove all that it keeps of some finished allocations. It stays until the node confirms it.
type Cleanup struct {
	Node NodeID
	ID   uint64
	// Workflow, unless zero, counts the allocations in its Cleaning, and the artifacts in its Collecting.
	Workflow    WorkflowID
	Allocations []AllocationID
	// Artifacts are to be deleted, from the node or from S3. Claims are the node's folders to remove.
	Artifacts []ArtifactOrder
	Claims    []string
	// Step of the Workflow shows the artifacts for as long as it has the allocation Saver.
	Step  Seq
	Saver AllocationID
	// Index is the plan that gave the order.
	Index Index
}

func (*Cleanup) Table() Table  { return TableCleanups }
func (c *Cleanup) Key() string { return string(newKey().text(string(c.Node)).number(c.ID)) }

// Collection is when an artifact is deleted.
type Collection uint8

// The collections, in the order in which they fall due.
const (
	CollectNever Collection = iota
	CollectOnCompletion
	CollectOnDeletion
)

// Disposal is an artifact that is to be deleted when a workflow finishes, or is deleted.
type Disposal struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Workflow WorkflowID
	When     Collection
	// Allocation saved the artifact on Node. Step is zero if it was another workflow's.
	Allocation AllocationID
	Node       NodeID
	Step       Seq
	Artifact   Artifact
}

func (*Disposal) Table() Table { return TableDisposals }

func (d *Disposal) Key() string {
	return string(newKey().number(uint64(d.Workflow)).number(uint64(d.When)).number(uint64(d.Allocation)).text(d.Artifact.Name))
}
