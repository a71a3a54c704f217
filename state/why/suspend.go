package why

import (
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// StillSuspended describes the first few waiting suspend steps of a workflow. It leaves out those that a resume in progress will reach.
func StillSuspended(r state.Reader, header *structs.Workflow) (texts []string) {
	top := r.Step(header.ID, structs.TopSeq)
	if top == nil {
		return nil
	}
	for waiter := range r.Waiters(structs.PersonQueue(header.ID)) {
		ends := func(signal structs.Signal) bool {
			return signal.Selector == "" && signal.Phase != "" && waiter.Ticket <= signal.UpTo
		}
		if slices.ContainsFunc(top.Signals, ends) {
			continue
		}
		if len(texts) == mostAlike {
			return append(texts, "more suspend steps still wait")
		}
		s, until := r.Step(header.ID, waiter.Step), "to be resumed"
		if s.ResumeAt != 0 {
			until = "until " + clock(s.ResumeAt)
		}
		texts = append(texts, "the suspend step "+header.DisplayName(s)+" still waits "+until)
	}
	return texts
}
