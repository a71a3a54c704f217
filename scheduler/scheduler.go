// Package scheduler decides what happens next: (state, writes, now) gives a plan. It reads no clock, does no I/O
// and starts no goroutine, so any history replays exactly. docs/architecture.md explains how a pass works.
package scheduler

import (
	"math/rand/v2"
	"time"

	"github.com/weirflow/weir/scheduler/catalog"
	"github.com/weirflow/weir/scheduler/cron"
	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/nodes"
	"github.com/weirflow/weir/scheduler/placement"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Scheduler makes plans. All that it holds is a cache, which assumes that each plan was committed:
// after one that was not, use a new Scheduler.
type Scheduler struct {
	// PlanRows is the number of changed rows at which a pass starts no more of one kind of work.
	PlanRows int
	// Retention bounds the finished workflows and the archive.
	Retention structs.Retention
	// Local is nil on a real server.
	Local *Local

	lang       *lang.Evaluator
	memos      map[structs.WorkflowID]*eval.Memo
	nodeQueues *placement.Queues
}

// New returns a scheduler with the default bounds.
func New() *Scheduler {
	return &Scheduler{
		PlanRows: limits.PlanRows, Retention: structs.DefaultRetention(),
		lang: lang.NewEvaluator(), memos: map[structs.WorkflowID]*eval.Memo{},
	}
}

// Result is the outcome of one pass.
type Result struct {
	// Plan is nil if nothing changed.
	Plan *structs.Plan
	// Outcomes answer a prefix of the writes, once the plan is committed. The rest must be offered again.
	Outcomes []msg.Outcome
	// More asks for another pass at once.
	More bool
	// WakeAt is the earliest timer or end of a reservation. It is zero if there is none, or scheduling is paused.
	WakeAt structs.Time
	// Faults are the panics that were contained.
	Faults []Fault
	Waits  Waits
	// Ignored names what tasks run without, under Local.
	Ignored []string
}

// Waits are how long the steps had queued that a plan grants locks to, or places.
type Waits struct{ ForLocks, ForNodes []time.Duration }

// Fault is a bug of the scheduler's that one workflow ran into.
type Fault struct {
	Workflow string
	Message  string
	Stack    string
}

// Pass makes the plan that follows view. seed is its only source of chance.
func (s *Scheduler) Pass(view *state.View, writes []msg.Write, now structs.Time, seed uint64) Result {
	s.lang.Reset(now.Std(), seed)
	if s.nodeQueues == nil || s.nodeQueues.Index != view.Cluster().Index {
		s.nodeQueues = placement.LoadQueues(view.Reader)
	}
	p := &pass{Scheduler: s, Context: &planning.Context{
		Draft: state.NewDraft(view), Cluster: *view.Cluster(), Now: now, Random: rand.New(rand.NewPCG(seed, uint64(now))), Lang: s.lang,
	}}
	p.crons = cron.Runner{Context: p.Context, Workflows: p}
	p.catalog = catalog.Catalog{Context: p.Context, Crons: p.crons, Workflows: p}
	p.nodes = nodes.Registry{Context: p.Context, Workflows: p}

	// Each kind of work has an allowance of its own, so that none can starve another.
	p.Allow(s.PlanRows / 2)
	p.migrate()
	// Retention and timers that have fallen behind take most of the writes', or a steady flood would outgrow them.
	p.Allow(s.PlanRows * 3 / 4)
	p.retain()
	if p.timersBehind() {
		p.Allow(s.PlanRows / 4)
	} else {
		p.allowRest()
	}
	for _, write := range writes {
		p.result.Outcomes = append(p.result.Outcomes, p.write(write))
		if p.Spent() {
			break
		}
	}
	p.allowRest()
	p.fireTimers()
	p.nodes.Sweep()
	p.Allow(s.PlanRows / 4)
	p.crons.Run()
	p.allowRest()
	// A retry's caller waits for this plan, so its reset begins in the next. Older cursors are never put off.
	if !p.retried || state.First(state.All[*structs.Cursor](view.Reader)) != nil {
		p.serveCursors()
	}
	p.Allow(s.PlanRows / 4)
	p.admitWorkflows()
	p.Allow(s.PlanRows / 2)
	p.grant()
	p.Allow(s.PlanRows / 2)
	p.nodeQueues.Place(p.Context, p.placeTask)
	// Again, for the workflows that this pass has finished.
	p.Allow(s.PlanRows / 4)
	p.retain()

	return p.end(view, len(writes))
}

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
		p.transact(id, func(tx *txn) { tx.visit(tx.edit(seq)) })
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
	p.nodeQueues.Index = p.Draft.Cluster().Index
	return p.result
}
