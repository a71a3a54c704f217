package scheduler

import (
	"cmp"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// checkQuota refuses to add a workflow to a state that is full.
func (p *pass) checkQuota() *msg.Error {
	if err := cmp.Or(
		limits.StateSteps.Check("the number of steps that the cluster holds", p.Cluster.Steps),
		limits.StateBytes.Check("the data of the workflows that the cluster holds", p.Cluster.Bytes),
	); err != nil {
		return msg.Errorf(msg.CodeOverloaded, "%v; `weir system gc` moves finished workflows to the archive", err)
	}
	return nil
}

// checkBytes ends a workflow that has stored too much. It may be over by what one plan adds.
func (tx *txn) checkBytes() {
	if tx.header.Phase.Finished() || tx.header.Chunks > 0 {
		return
	}
	if err := limits.WorkflowBytes.Check("the data of the workflow", tx.header.Bytes); err != nil {
		tx.abort(err.Error() + "; pass large values as artifacts")
	}
}

// abort ends a workflow that has outgrown a limit, without its exit handler.
func (tx *txn) abort(message string) {
	tx.halt(tx.edit(structs.TopSeq), structs.Halt{Mode: structs.HaltTerminate, Phase: structs.PhaseError, Message: message})
}

// bulk is what a step, which may be nil, adds to its workflow's Bytes.
// It counts whole KiB, so that an ordinary step adds nothing and leaves the header alone.
func bulk(s *structs.Step) int {
	if s == nil {
		return 0
	}
	return state.Weight(s) >> 10 << 10
}
