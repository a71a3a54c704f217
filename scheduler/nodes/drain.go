package nodes

import (
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Drain replaces any earlier drain and its deadline. Tasks that have been told to stop are not called back.
func (p Registry) Drain(e msg.DrainEvent) msg.Outcome {
	switch {
	case e.Deadline != nil && e.Undo:
		return planning.Refuse(msg.CodeInvalid, "undoing a drain takes no deadline")
	case e.Deadline != nil && *e.Deadline < 0:
		return planning.Refuse(msg.CodeInvalid, "a drain's deadline cannot be negative, as %s is", *e.Deadline)
	}
	known, err := p.Draft.FindNode(e.Node, (*structs.Node).Connected)
	if err != nil {
		return msg.Outcome{Err: err}
	}
	p.Draft.Delete(known.DrainTimer())
	node := *known
	node.Draining, node.DrainBy = !e.Undo, 0
	if e.Deadline != nil {
		node.DrainBy = p.Now.Add(*e.Deadline)
		p.Draft.Put(node.DrainTimer())
	}
	return p.putNode(&node)
}

// Evict tells the tasks of a node whose drain is due to stop. The timer stays until all have been told.
func (p Registry) Evict(timer *structs.Timer) {
	for _, allocation := range slices.Collect(p.Draft.Allocations(timer.Node)) {
		if allocation.Stop {
			continue
		}
		told := p.Workflows.EvictTask(allocation)
		if told && p.Spent() {
			p.Draft.Put(timer)
			return
		}
	}
}
