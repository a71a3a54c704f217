package archive

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Whole returns a view in which all of a workflow's rows can be read. If some are in chunks, it unpacks them
// into a temporary store, whose view holds only this workflow and cannot be watched.
func Whole(view *state.View, header *structs.Workflow) (*state.View, error) {
	if header.Chunks == 0 {
		return view, nil
	}
	store, id := state.NewStore(), header.ID
	err := store.Restore(func(put func(structs.Row)) error {
		put(header)
		put(view.Spec(id))
		// Put the chunks first, so that a row which is also outside them, and so is newer, wins.
		for chunk := range state.Owned[*structs.Chunk](view.Reader, id) {
			contents, err := Unpack(chunk)
			if err != nil {
				return err
			}
			contents.Put(view.Spec(id), put)
		}
		putOwned[*structs.Step](view, id, put)
		putOwned[*structs.LargeValue](view, id, put)
		putOwned[*structs.Global](view, id, put)
		return nil
	})
	return store.View(), err
}

func putOwned[R structs.Row](view *state.View, id structs.WorkflowID, put func(structs.Row)) {
	for row := range state.Owned[R](view.Reader, id) {
		put(row)
	}
}

// Copy packs a finished workflow for `resubmit --memoized`. view must come from Whole.
func Copy(view *state.View, header *structs.Workflow, planRows int) (*structs.Copy, error) {
	copied := &structs.Copy{Header: header, Top: view.Step(header.ID, structs.TopSeq), Parameters: view.Spec(header.ID).Parameters}
	contents, size := &Contents{}, 0
	flush := func(due bool) {
		if due {
			data := contents.Pack()
			copied.Chunks, contents, size = append(copied.Chunks, data), &Contents{}, size+len(data)
		}
	}
	for s := range view.Steps(header.ID, structs.EntrySeq) {
		if s.Kind == structs.KindPod && s.Phase == structs.PhaseSucceeded && !s.Memoized {
			s = new(*s)
			s.Memoized, s.Message = true, "original pod: "+structs.ArgoID(header.Name, s.Path)
		}
		if s.LogTail != nil {
			s = new(*s)
			s.LogTail = nil // Logs stay with the workflow that wrote them.
		}
		contents.AddStep(s)
		flush(contents.Full(planRows))
	}
	// Chunks are unpacked last first, and a global must not come back before its value.
	for global := range state.Owned[*structs.Global](view.Reader, header.ID) {
		contents.Globals = append(contents.Globals, global)
		flush(contents.Full(planRows))
	}
	for value := range state.Owned[*structs.LargeValue](view.Reader, header.ID) {
		contents.Values = append(contents.Values, value)
		flush(contents.Full(planRows))
	}
	flush(contents.Rows() > 0)
	// The chunks are committed in one plan.
	return copied, limits.RequestBytes.Check("the compressed copy of the workflow", size)
}
