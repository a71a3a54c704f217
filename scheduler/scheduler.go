// Package scheduler decides what happens next: the state, some writes and the time go in, and a plan comes out.
// It reads no clock, does no I/O and starts no goroutine, so any history replays exactly.
//
// Start with Scheduler.Pass, and then read txn.go and visit.go. They are the core of the step machine, the code that runs workflows.
// The packages placement, locking, nodes, cron, caching and catalog do the work that is not about one workflow's steps.
package scheduler

import (
	"math/rand/v2"
	"time"

	"github.com/weirflow/weir/scheduler/caching"
	"github.com/weirflow/weir/scheduler/catalog"
	"github.com/weirflow/weir/scheduler/cron"
	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/nodes"
	"github.com/weirflow/weir/scheduler/placement"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Scheduler makes plans. It holds only caches, which assume that each plan was committed.
// After a plan that was not, use a new Scheduler.
type Scheduler struct {
	// PlanRows is the number of changed rows at which a pass starts no more of one kind of work.
	PlanRows int
	// Retention bounds the finished workflows and the archive.
	Retention structs.Retention
	// CacheBytes bounds the memoization caches of each namespace.
	CacheBytes int
	// Local is nil on a real server.
	Local *Local

	lang  *lang.Evaluator
	memos map[structs.WorkflowID]*eval.Memo
	// nodeQueues is valid for the state whose index is nodeQueuesIndex.
	nodeQueues      *placement.Queues
	nodeQueuesIndex structs.Index
}

// New returns a scheduler with the default bounds.
func New() *Scheduler {
	return &Scheduler{
		PlanRows: limits.PlanRows, Retention: structs.DefaultRetention(), CacheBytes: limits.CacheBytes.Max,
		lang: lang.NewEvaluator(), memos: map[structs.WorkflowID]*eval.Memo{},
	}
}

type Result struct {
	// Plan is nil if nothing changed.
	Plan *structs.Plan
	// Outcomes answer a prefix of the writes, once the plan is committed. The other writes must be offered again.
	Outcomes []msg.Outcome
	// More asks for another pass at once.
	More bool
	// WakeAt is when the next timer, reservation or CronWorkflow is due. It is zero if none is, or scheduling is paused.
	WakeAt structs.Time
	// Faults are the panics that were contained.
	Faults []Fault
	Waits  Waits
	// Evictions are the workflows that the plan removes from the archive.
	Evictions []structs.Eviction
	// ClockStep is how far the clock has jumped since the last plan, if at all. It is negative if the time has gone back.
	ClockStep time.Duration
	// Ignored names the parts of tasks' demands that were dropped under Local.
	Ignored []string
}

// Waits has the time spent queued by each step that a plan grants locks to, or places on a node.
type Waits struct{ ForLocks, ForNodes []time.Duration }

// pass makes one plan. Its exported methods implement the Workflows interfaces of cron, catalog and nodes.
type pass struct {
	*Scheduler
	*planning.Context
	crons   cron.Runner
	caches  caching.Caches
	catalog catalog.Catalog
	nodes   nodes.Registry
	result  Result
	// expected is the Expected time of the pass's Clock.
	expected structs.Time
	// releasedTexts are the hashes of the SecretTexts that have lost a use.
	releasedTexts []string
	// acceptedRetry is set once the pass has accepted a manual retry.
	acceptedRetry bool
	// stageFailed is set if some kind of work has panicked, and so may still be due.
	stageFailed bool
}

// Pass makes the plan that follows view. seed is its only source of randomness.
func (s *Scheduler) Pass(view *state.View, writes []msg.Write, clock Clock, seed uint64) Result {
	p := s.newPass(view, clock.Now, seed)
	p.expected = clock.Expected

	// Each kind of work has an allowance of its own, so that none can starve another.
	p.Allow(s.PlanRows / 2)
	p.stage("the clock", p.followClock)
	p.stage("the migration", p.migrate)
	// Retention and timers that have fallen behind take most of the writes' allowance. Otherwise a steady flood would outgrow them.
	p.Allow(s.PlanRows * 3 / 4)
	p.stage("retention", p.enforceRetention)
	if p.timersBehind() {
		p.Allow(s.PlanRows / 4)
	} else {
		p.allowRest()
	}
	p.applyWrites(writes)
	p.allowRest()
	p.stage("timers", p.fireTimers)
	p.stage("expiries", p.fireExpiries)
	p.stage("the moves of nodes' files", p.nodes.AdvanceMoves)
	p.stage("lost nodes", p.nodes.Sweep)
	p.stage("freed claims", p.unpinFreed)
	p.Allow(s.PlanRows / 4)
	p.stage("keyed artifacts", p.nodes.SweepKeys)
	p.Allow(s.PlanRows / 4)
	p.stage("CronWorkflows", p.crons.Run)
	p.allowRest()
	// The caller of a manual retry waits for this plan, so its reset begins in the next. Older cursors are never put off.
	if !p.acceptedRetry || hasCursors(view.Reader) {
		p.stage("cursors", p.serveCursors)
	}
	p.Allow(s.PlanRows / 4)
	p.stage("admissions", p.startQueuedWorkflows)
	p.Allow(s.PlanRows / 2)
	p.stage("grants of locks", p.grantLocks)
	p.Allow(s.PlanRows / 2)
	p.place(p.placeTask)
	p.stage("the texts of Secrets", p.dropSecretTexts)
	// Retention runs again for the workflows that this pass has finished.
	p.Allow(s.PlanRows / 4)
	p.stage("retention", p.enforceRetention)
	p.stage("caches", func() { p.caches.Tend(s.PlanRows / 2) })

	return p.end(view, len(writes))
}

func (s *Scheduler) newPass(view *state.View, now structs.Time, seed uint64) *pass {
	s.lang.Reset(now.Std(), seed)
	if s.nodeQueues == nil || s.nodeQueuesIndex != view.Cluster().Index {
		s.nodeQueues = placement.LoadQueues(view.Reader)
	}
	p := &pass{Scheduler: s, Context: &planning.Context{
		Draft: state.NewDraft(view), Cluster: *view.Cluster(), Now: now, Random: rand.New(rand.NewPCG(seed, uint64(now))), Lang: s.lang,
	}}
	p.crons = cron.Runner{Context: p.Context, Workflows: p}
	p.caches = caching.Caches{Context: p.Context, MaxBytes: s.CacheBytes}
	p.catalog = catalog.Catalog{Context: p.Context, Crons: p.crons, Caches: p.caches, Workflows: p}
	p.nodes = nodes.Registry{Context: p.Context, Workflows: p}
	return p
}

// allowRest gives the work that follows what is left of the plan's rows, and at least a quarter of them.
func (p *pass) allowRest() {
	used, _ := p.Draft.Size()
	p.Allow(max(p.PlanRows-used, p.PlanRows/4))
}

func hasCursors(r state.Reader) bool { return state.First(state.All[*structs.Cursor](r)) != nil }

// serveCursors carries on with the work that did not fit in earlier plans, taking workflows in turn.
func (p *pass) serveCursors() {
	for cursor := p.Draft.CursorAfter(p.Cluster.Turn); cursor != nil; cursor = p.Draft.CursorAfter(p.Cluster.Turn) {
		p.Cluster.Turn = cursor.Workflow
		p.Draft.Delete(cursor)
		p.visitIfExists(cursor.Workflow, cursor.Step)
		if p.Spent() {
			return
		}
	}
}

func (p *pass) visitIfExists(id structs.WorkflowID, seq structs.Seq) {
	if p.Draft.Step(id, seq) != nil {
		p.transact(id, func(tx *txn) { tx.visit(tx.edit(seq)) })
	}
}

// end turns the draft into the plan, and works out when the next pass is needed.
func (p *pass) end(view *state.View, writes int) Result {
	if rows, _ := p.Draft.Size(); rows > 0 || p.Cluster != *view.Cluster() {
		p.Cluster.Now = p.Now
		p.Draft.Put(&p.Cluster)
	}
	if !p.Cluster.Paused {
		p.result.WakeAt = structs.Earliest(p.WakeAt, structs.Earliest(p.nextDue(), p.Cluster.NextCron))
	}
	p.result.More = p.More || p.Cluster.Moving || p.Cluster.Unpinning || p.Cluster.Admitting || p.Cluster.Migrating != 0 || len(p.result.Outcomes) < writes ||
		p.adjusting() || p.Due(p.result.WakeAt) || hasCursors(p.Draft.Reader)
	p.result.Plan = p.Draft.Plan()
	if p.stageFailed && p.result.Plan == nil {
		p.result.More, p.result.WakeAt = len(p.result.Outcomes) < writes, p.Now.Add(faultPause)
	}
	p.nodeQueuesIndex = p.Draft.Cluster().Index
	return p.result
}

// Local sets up a scheduler for `weir run`. Its one node is the only one that will ever come, and templates may be stubs.
type Local struct {
	// Ahead is how far the time of the passes has been set ahead of the node's clock.
	Ahead time.Duration
}

// relaxIfLocal takes out of a demand whatever would make a local task wait for ever.
// That includes all abilities, so that the node itself refuses at once what it cannot run.
func (tx *txn) relaxIfLocal(demand *structs.Demand) {
	if tx.Local == nil {
		return
	}
	demand.Needs = 0
	if node := state.First(state.All[*structs.Node](tx.Draft.Reader)); node != nil {
		tx.result.Ignored = append(tx.result.Ignored, fit.Relax(demand, node)...)
	}
}

// NextWait returns the earliest time that a step waits for, so that `weir run` can skip ahead to it. It returns zero
// if there is none, or if a task is at work. A daemon that is ready is not at work, since it only waits for the others.
func NextWait(view *state.View) structs.Time {
	for allocation := range state.All[*structs.Allocation](view.Reader) {
		if s := view.Step(allocation.Workflow, allocation.Step); allocation.Stop || !s.Serving || !s.Ready {
			return 0
		}
	}
	for timer := range state.All[*structs.Timer](view.Reader) {
		if timer.Step != 0 {
			return timer.At
		}
	}
	return 0
}
