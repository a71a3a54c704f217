package structs

// Relocation says that the files of a node's allocations are now on another node. It covers the IDs up to UpTo
// that no earlier Relocation of the node covers. Steps, artifacts and claims go on naming the node that made them.
type Relocation struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Node NodeID
	UpTo AllocationID
	// To holds the files now. A later move rewrites it, so there are no chains to follow.
	To     NodeID
	ToName string
	// LastWorkflow is the newest workflow that may own any of the files. Kept is set if some artifact among them outlasts its workflow.
	LastWorkflow WorkflowID
	Kept         bool
}

func (*Relocation) Table() Table  { return TableRelocations }
func (r *Relocation) Key() string { return AllocationKey(r.Node, r.UpTo) }
