package structs

// Setting is what a user asks to change on waiting suspend steps.
type Setting struct {
	// Selector picks the steps; empty picks all.
	Selector string
	// Phase ends them, unless it is empty.
	Phase   Phase
	Message string
	// Outputs are values for their supplied output parameters. Each can be set once.
	Outputs []NamedText
}

// Signal is a Setting that has yet to reach some of the suspend steps that were waiting when it was made. Many steps take several plans.
type Signal struct {
	Setting
	// From and UpTo are the range of queue tickets that it has yet to reach.
	From, UpTo uint64
}

// PersonQueue holds a workflow's waiting suspend steps.
func PersonQueue(id WorkflowID) Queue { return Queue{Kind: QueuePerson, Workflow: id} }
