package state

import (
	"github.com/weirflow/weir/structs"
)

func (r Reader) archivedByName(ref structs.WorkflowRef) *structs.Workflow {
	if ref.Name == structs.Latest {
		return First(r.Workflows(structs.ArchiveOf(ref.Namespace), 0))
	}
	if name := First(scan[*structs.ArchivedName](r, structs.NameKey(ref.Namespace, ref.Name), "")); name != nil {
		return r.Workflow(name.Workflow)
	}
	return nil
}

// Oldest returns the workflow that finished first, of those outside the archive or of those in it.
func (r Reader) Oldest(archived bool) *structs.Retained {
	return First(scan[*structs.Retained](r, structs.RetainedKey(archived), ""))
}

// Chunk returns one of a workflow's chunks.
func (r Reader) Chunk(id structs.WorkflowID, number int) *structs.Chunk {
	return get[*structs.Chunk](r, (&structs.Chunk{Workflow: id, Number: number}).Key())
}
