package scheduler

import (
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// keepLogTail stores the end of a task's log with its step, if that has failed. Once the workflow's tails have reached their limit,
// further ones are short rather than left out, since the failure that ends a workflow may follow many that it has handled.
func (tx *txn) keepLogTail(s *structs.Step, tail *structs.LogTail) {
	if !s.Phase.Bad() {
		return
	}
	s.LogTail = tail.Last(limits.LogTailBytes.Max)
	if tx.header.LogTailBytes+s.LogTail.Bytes() > limits.WorkflowLogTailBytes.Max {
		s.LogTail = tail.Last(limits.ShortLogTailBytes.Max)
	}
}
