package structs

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
