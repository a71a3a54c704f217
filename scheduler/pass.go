package scheduler

import (
	"math/rand/v2"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// pass is the making of one plan.
type pass struct {
	*Scheduler
	draft   *state.Draft
	now     structs.Time
	random  *rand.Rand
	cluster structs.Cluster
	result  Result
	// retried is set once it has accepted a manual retry.
	retried bool

	// work counts what takes time but changes no row, in the operations of expressions.
	work                  int
	rowsUntil, bytesUntil int
}

// What a changed row costs, and one that is only read, in operations.
const (
	rowWork  = 256
	readWork = 16
)

// allow gives the work that follows room for so many more rows.
func (p *pass) allow(rows int) {
	used, bytes := p.draft.Size()
	p.work = -p.lang.Work()
	p.rowsUntil, p.bytesUntil = used+rows, bytes+limits.PlanBytes
}

// allowRest gives the work that follows what is left of the plan's rows, and at least a quarter of them.
func (p *pass) allowRest() {
	used, _ := p.draft.Size()
	p.allow(max(p.PlanRows-used, p.PlanRows/4))
}

// spent reports whether the allowance is used up, counting rows that are yet to be written.
// Loops ask after each piece of work and not before, so every pass makes progress whatever its bounds.
func (p *pass) spent(pending int) bool {
	rows, bytes := p.draft.Size()
	return rows+pending+(p.work+p.lang.Work())/rowWork >= p.rowsUntil || bytes >= p.bytesUntil
}

// serveCursors carries on with work that did not fit in earlier plans, taking workflows in turn.
func (p *pass) serveCursors() {
	for {
		cursor := p.draft.CursorAfter(p.cluster.Turn)
		if cursor == nil {
			return
		}
		p.cluster.Turn = cursor.Workflow
		p.draft.Delete(cursor)
		p.resume(cursor.Workflow, cursor.Step)
		if p.spent(0) {
			return
		}
	}
}

// resume visits a step, if it still exists.
func (p *pass) resume(id structs.WorkflowID, seq structs.Seq) {
	if p.draft.Step(id, seq) != nil {
		p.change(id, func(r *run) { r.visit(r.step(seq)) })
	}
}

func (p *pass) end(view *state.View, writes int) Result {
	if p.cluster != *view.Cluster() {
		p.draft.Put(&p.cluster)
	}
	if timer := p.nextTimer(); timer != nil && !p.cluster.Paused {
		p.result.WakeAt = structs.Earliest(p.result.WakeAt, timer.At)
	}
	if !p.cluster.Paused {
		p.result.WakeAt = structs.Earliest(p.result.WakeAt, p.cluster.NextCron)
	}
	p.result.More = p.result.More || p.cluster.Admitting || p.cluster.Migrating != 0 || len(p.result.Outcomes) < writes || p.due(p.result.WakeAt) ||
		state.First(state.All[*structs.Cursor](p.draft.Reader)) != nil
	p.result.Plan = p.draft.Plan()
	p.lines.index = p.draft.Cluster().Index
	return p.result
}
