package state

import (
	"iter"
	"slices"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Workflow returns a header by ID, even that of a workflow being deleted.
func (r Reader) Workflow(id structs.WorkflowID) *structs.Workflow {
	return get[*structs.Workflow](r, id.Key())
}

// WorkflowByName returns the header that a name, or structs.Latest, stands for.
func (r Reader) WorkflowByName(ref structs.WorkflowRef) *structs.Workflow {
	key := structs.NameKey(ref.Namespace, ref.Name)
	switch {
	case ref.Name == structs.Latest && ref.Archived:
		return First(r.Workflows(structs.ArchiveOf(ref.Namespace), 0))
	case ref.Name == structs.Latest:
		return First(r.Workflows(ref.Namespace, 0))
	case ref.Archived:
		if name := First(scan[*structs.ArchivedName](r, key, "")); name != nil {
			return r.Workflow(name.Workflow)
		}
	default:
		if name := get[*structs.Name](r, key); name != nil {
			return r.Workflow(name.Workflow)
		}
	}
	return nil
}

// Workflows yields the headers of a namespace, or of structs.AllNamespaces, or of the structs.ArchiveOf either, newest first.
// Unless after is zero, it starts with the next older one.
func (r Reader) Workflows(namespace string, after structs.WorkflowID) iter.Seq[*structs.Workflow] {
	start := ""
	if after != 0 {
		start = Past((&structs.Listing{Namespace: namespace, Workflow: after}).Key())
	}
	return func(yield func(*structs.Workflow) bool) {
		for listing := range scan[*structs.Listing](r, structs.NamespaceKey(namespace), start) {
			if !yield(r.Workflow(listing.Workflow)) {
				return
			}
		}
	}
}

// Spec returns a workflow's spec and metadata.
func (r Reader) Spec(id structs.WorkflowID) *structs.Spec { return get[*structs.Spec](r, id.Key()) }

func (r Reader) Step(id structs.WorkflowID, seq structs.Seq) *structs.Step {
	return get[*structs.Step](r, structs.StepKey(id, seq))
}

// TimerOf returns a step's timer, or nil.
func (r Reader) TimerOf(s *structs.Step) *structs.Timer {
	return get[*structs.Timer](r, (&structs.Timer{At: s.WakeAt(), Workflow: s.Workflow, Step: s.Seq}).Key())
}

// Steps yields a workflow's steps from a sequence number on, hidden ones included. Parents come before their children.
func (r Reader) Steps(id structs.WorkflowID, from structs.Seq) iter.Seq[*structs.Step] {
	return scan[*structs.Step](r, id.Key(), structs.StepKey(id, from))
}

// Block yields the steps whose sequence numbers are in [first, first+width). A parent's children are such a block.
func (r Reader) Block(id structs.WorkflowID, first structs.Seq, width int) iter.Seq[*structs.Step] {
	return func(yield func(*structs.Step) bool) {
		if width == 0 {
			return
		}
		for step := range r.Steps(id, first) {
			if step.Seq >= first+structs.Seq(width) || !yield(step) {
				return
			}
		}
	}
}

func (r Reader) LargeValue(id structs.WorkflowID, hash string) *structs.LargeValue {
	return get[*structs.LargeValue](r, (&structs.LargeValue{Workflow: id, Hash: hash}).Key())
}

// Text returns a value's whole text. That is a new string if the value has splices, so do not keep many.
func (r Reader) Text(id structs.WorkflowID, value structs.Value) string {
	if value.Hash == "" {
		return value.Text
	}
	row := r.LargeValue(id, value.Hash)
	return structs.Join(row.Rest, row.Splices, func(hash string) string { return r.LargeValue(id, hash).Rest })
}

// CursorAfter returns a cursor of the next workflow that has one, going round to the first after the last.
func (r Reader) CursorAfter(id structs.WorkflowID) *structs.Cursor {
	if cursor := First(scan[*structs.Cursor](r, "", Past(id.Key()))); cursor != nil {
		return cursor
	}
	return First(All[*structs.Cursor](r))
}

func (r Reader) Chunk(id structs.WorkflowID, number int) *structs.Chunk {
	return get[*structs.Chunk](r, (&structs.Chunk{Workflow: id, Number: number}).Key())
}

// Detail gathers a workflow's rows. Without steps, its cost does not depend on their number.
func (r Reader) Detail(header *structs.Workflow, steps bool) *msg.WorkflowDetail {
	d := &msg.WorkflowDetail{
		Header:  header,
		Spec:    r.Spec(header.ID),
		Globals: slices.Collect(r.Globals(header.ID)),
		Values:  map[string]string{},
		Index:   r.IndexOf(header),
	}
	for _, global := range d.Globals {
		if global.Artifact != nil {
			r.AddHolders(d, *global.Artifact)
		}
	}
	if steps {
		d.Steps = slices.Collect(r.Steps(header.ID, structs.TopSeq))
		for _, step := range d.Steps {
			r.AddHolders(d, slices.Concat(step.InputArtifacts, step.OutputArtifacts)...)
		}
		for value := range Owned[*structs.LargeValue](r, header.ID) {
			d.Values[value.Hash] = r.Text(header.ID, structs.Value{Hash: value.Hash})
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

// IndexOf returns the last plan that changed a workflow. For an archived one it returns the plan that finished it.
func (r Reader) IndexOf(header *structs.Workflow) structs.Index {
	if version := get[*structs.Version](r, versionKey(header.Ref().Scope())); version != nil && !header.Archived {
		return version.Index
	}
	return header.FinishedIndex
}
