package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// hide takes a workflow out of every query and terminates it. Its rows are purged once it has finished.
func (r *run) hide() {
	r.header.Deleting, r.header.ExpiresAt = true, 0
	for _, row := range lookupRows(r.header) {
		r.Draft.Delete(row)
	}
	if !r.header.Phase.Finished() {
		r.shutDown(structs.ShutdownTerminate)
	}
	r.later(structs.TopSeq)
}

// purge removes as many of a finished, hidden workflow's rows as fit in the plan. The top step and the header go last.
func (r *run) purge(top *structs.Step) {
	id, from := r.header.ID, structs.EntrySeq
	for {
		if s := state.First(r.Draft.Steps(id, from)); s != nil {
			from = s.Seq + 1 // a scan from the start would step over every row deleted so far
			r.remove(s)
		} else if value := state.First(state.Owned[*structs.LargeValue](r.Draft.Reader, id)); value != nil {
			r.Draft.Delete(value)
		} else if global := state.First(state.Owned[*structs.Global](r.Draft.Reader, id)); global != nil {
			r.Draft.Delete(global)
		} else if chunk := state.First(state.Owned[*structs.Chunk](r.Draft.Reader, id)); chunk != nil {
			r.dropChunk(chunk)
		} else {
			break
		}
		if r.pause(top, true) {
			return
		}
	}
	r.todo = nil
	r.remove(top)
	r.Draft.Delete(&structs.Spec{Workflow: id})
	r.Draft.Delete(r.header)
}

// Delete begins to delete a workflow.
func (p *pass) Delete(id structs.WorkflowID) { p.change(id, (*run).hide) }

func (p *pass) deleteWorkflow(e msg.DeleteEvent) msg.Outcome {
	return p.act(e.WorkflowRef, func(r *run) *msg.Error {
		r.hide()
		return nil
	})
}
