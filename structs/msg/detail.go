package msg

import "github.com/weirflow/weir/structs"

// WorkflowDetail is the rows that make up a workflow's Argo-shaped form.
type WorkflowDetail struct {
	Header  *structs.Workflow
	Spec    *structs.Spec
	Globals []*structs.Global
	// Index is that of the last plan that changed the workflow, or that finished one which is in the archive.
	Index structs.Index
	// Steps, if asked for, are all of them in order, hidden ones included.
	Steps []*structs.Step
	// Values holds the text of the large values that the rows refer to, by hash.
	Values map[string]string
}

// Text returns a value's text.
func (d *WorkflowDetail) Text(value structs.Value) string {
	if value.Hash == "" {
		return value.Text
	}
	return d.Values[value.Hash]
}
