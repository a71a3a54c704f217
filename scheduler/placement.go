package scheduler

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// place gives waiting steps the nodes' free room. It runs at the end of every pass, so a task is placed in the plan
// that made it ready or made room for it.
func (p *pass) place() {
	for placed := false; !p.cluster.Paused; placed = true {
		waiter, node := p.nextPlacement()
		if waiter == nil {
			return
		}
		if placed && p.spent(0) {
			p.result.More = true
			return
		}
		p.cluster.Round = max(p.cluster.Round, waiter.Round)
		if !p.change(waiter.Workflow, func(r *run) {
			s := r.step(waiter.Step)
			r.allocate(s, node)
			if r.visit(s); s.Allocation == 0 {
				r.grantLater()
			}
		}) {
			p.draft.Delete(waiter) // a workflow that cannot even be ended must not block the queue
		}
	}
}

// nextPlacement returns the first waiter that some node has room for, and that node.
func (p *pass) nextPlacement() (first *structs.Waiter, at *structs.Node) {
	offer := func(head *structs.Waiter) {
		if p.work += readWork; first != nil && !head.Before(first) {
			return
		}
		if node := p.pickNode(head.Queue.Name); node != nil {
			first, at = head, node
		}
	}
	for head := range p.draft.Heads(structs.QueueNode) {
		offer(head)
	}
	if p.cluster.NewNodes {
		p.cluster.NewNodes = false
		for head := range p.draft.Heads(structs.QueueUnmatched) {
			if p.draft.AnyNodeMatches(head.Queue.Name) {
				p.cluster.NewNodes = true
				offer(head)
			}
		}
	}
	return first, at
}

// pickNode returns the least loaded node that suits a selector and has room, or nil.
func (p *pass) pickNode(selector string) (best *structs.Node) {
	suits := structs.NodeMatcher(selector)
	for node := range state.All[*structs.Node](p.draft.Reader) {
		if node.TakesWork() && node.Tasks < node.MaxTasks && suits(node) &&
			(best == nil || node.Tasks*best.MaxTasks < best.Tasks*node.MaxTasks) {
			best = node
		}
	}
	return best
}
