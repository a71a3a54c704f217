package scheduler

import (
	"github.com/weirflow/weir/scheduler/catalog"
	"github.com/weirflow/weir/scheduler/cron"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/nodes"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// pass is the making of one plan.
type pass struct {
	*Scheduler
	*planning.Context
	crons   cron.Runner
	catalog catalog.Catalog
	nodes   nodes.Registry
	result  Result
	// retried is set once it has accepted a manual retry.
	retried bool
}

// allowRest gives the work that follows what is left of the plan's rows, and at least a quarter of them.
func (p *pass) allowRest() {
	used, _ := p.Draft.Size()
	p.Allow(max(p.PlanRows-used, p.PlanRows/4))
}

// serveCursors carries on with work that did not fit in earlier plans, taking workflows in turn.
func (p *pass) serveCursors() {
	for {
		cursor := p.Draft.CursorAfter(p.Cluster.Turn)
		if cursor == nil {
			return
		}
		p.Cluster.Turn = cursor.Workflow
		p.Draft.Delete(cursor)
		p.resume(cursor.Workflow, cursor.Step)
		if p.Spent() {
			return
		}
	}
}

// resume visits a step, if it still exists.
func (p *pass) resume(id structs.WorkflowID, seq structs.Seq) {
	if p.Draft.Step(id, seq) != nil {
		p.change(id, func(r *run) { r.visit(r.step(seq)) })
	}
}

func (p *pass) end(view *state.View, writes int) Result {
	if p.Cluster != *view.Cluster() {
		p.Draft.Put(&p.Cluster)
	}
	if timer := p.nextTimer(); timer != nil && !p.Cluster.Paused {
		p.WakeAt = structs.Earliest(p.WakeAt, timer.At)
	}
	if !p.Cluster.Paused {
		p.WakeAt = structs.Earliest(p.WakeAt, p.Cluster.NextCron)
	}
	p.More = p.More || p.Cluster.Admitting || p.Cluster.Migrating != 0 || len(p.result.Outcomes) < writes || p.Due(p.WakeAt) ||
		state.First(state.All[*structs.Cursor](p.Draft.Reader)) != nil
	p.result.Plan, p.result.More, p.result.WakeAt = p.Draft.Plan(), p.More, p.WakeAt
	p.lines.Index = p.Draft.Cluster().Index
	return p.result
}
