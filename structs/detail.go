package structs

// WorkflowDetail is the rows that make up a workflow's Argo-shaped form.
type WorkflowDetail struct {
	Header  *Workflow
	Spec    *Spec
	Globals []*Global
	// Index is that of the last plan that changed the workflow, or that finished one which is in the archive.
	Index Index
	// Steps, if asked for, are all of them in order, hidden ones included.
	Steps []*Step
	// Values holds the text of the large values that the rows refer to, by hash.
	Values map[string]string
}

// Text returns a value's text.
func (d *WorkflowDetail) Text(value Value) string {
	if value.Hash == "" {
		return value.Text
	}
	return d.Values[value.Hash]
}
