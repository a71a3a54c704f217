package structs

// Cursor marks a step whose work did not fit in a plan. How far it got is in the step's own counters.
type Cursor struct {
	Workflow WorkflowID
	Step     Seq
}

func (*Cursor) Table() Table  { return TableCursors }
func (c *Cursor) Key() string { return StepKey(c.Workflow, c.Step) }
