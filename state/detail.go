package state

import (
	"slices"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Detail gathers a workflow's rows. Without steps, its cost does not depend on their number.
func (r Reader) Detail(header *structs.Workflow, steps bool) *msg.WorkflowDetail {
	d := &msg.WorkflowDetail{
		Header:  header,
		Spec:    r.Spec(header.ID),
		Globals: slices.Collect(r.Globals(header.ID)),
		Values:  map[string]string{},
		Index:   r.IndexOf(header),
	}
	if steps {
		d.Steps = slices.Collect(r.Steps(header.ID, structs.TopSeq))
		for value := range Owned[*structs.LargeValue](r, header.ID) {
			d.Values[value.Hash] = value.Text
		}
		return d
	}
	for _, global := range d.Globals {
		if global.Value.Hash != "" {
			d.Values[global.Value.Hash] = r.Text(header.ID, global.Value)
		}
	}
	return d
}

// IndexOf returns a workflow's WorkflowDetail.Index.
func (r Reader) IndexOf(header *structs.Workflow) structs.Index {
	if version := get[*structs.Version](r, versionKey(header.Ref().Scope())); version != nil && !header.Archived {
		return version.Index
	}
	return header.FinishedIndex
}
