package structs

// Setting is a change to suspend steps.
type Setting struct {
	// Selector picks the steps; empty picks all.
	Selector string
	// Phase ends them, unless it is empty.
	Phase   Phase
	Message string
	// Outputs are values for their supplied output parameters. Each can be set once.
	Outputs []NamedText
}

// Signal is a Setting on its way to the suspend steps that were waiting when it was made.
type Signal struct {
	Setting
	// From and UpTo are the tickets of the steps that it has yet to reach.
	From, UpTo uint64
}

// PersonQueue holds a workflow's waiting suspend steps.
func PersonQueue(id WorkflowID) Queue { return Queue{Kind: QueuePerson, Workflow: id} }
