package server

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// planner is the scheduler as the loop sees it.
type planner interface {
	Pass(view *state.View, writes []msg.Write, clock scheduler.Clock, seed uint64) scheduler.Result
}

// newPlanner returns a scheduler with empty caches.
func (s *Server) newPlanner() planner {
	p := scheduler.New()
	p.Retention = cmp.Or(s.config.Retention, p.Retention)
	if s.config.Local != nil {
		p.Local = &s.local
	}
	if s.config.wrapPlanner != nil {
		return s.config.wrapPlanner(p)
	}
	return p
}

// maxSleep is how often a distant timer is compared with the time of day again. A sleep does not notice
// that the machine was suspended or its clock corrected.
const maxSleep = time.Minute

// loop is the one writer of the state. It offers the waiting writes to the scheduler, commits the plan, and answers the callers.
// It returns when the leadership ends, or when a pass fails, since the planner's caches may then hold what the state does not.
func (s *Server) loop(l *leadership) error {
	planner := s.newPlanner()
	// A new leader's first pass has no writes: it takes up the timers and cursors that are in the state.
	var writes []msg.Write
	for l.ctx.Err() == nil {
		// On a full disk the parts stay until a later pass.
		if err := s.dropParts(l); err != nil && !errors.As(err, new(reserveError)) {
			return err
		}
		began := newReading(structs.TimeOf(time.Now()))
		result, err := s.pass(planner, writes, s.clock(began))
		if err != nil {
			l.inbox.close(len(writes), err)
			return err
		}
		err = s.commit(l, result)
		if full, ok := errors.AsType[reserveError](err); ok {
			s.handleFullDisk(l, full)
			_ = pause.For(l.ctx, retryDelay)
			planner = s.newPlanner()
			writes = l.inbox.waiting()
			continue
		} else if err != nil {
			l.inbox.close(len(result.Outcomes), err)
			return err
		}
		s.lastPass.Store(began)
		s.recordWaits(result.Waits)
		s.recordEvictions(result.Evictions)
		l.inbox.answer(result.Outcomes)
		s.skipWait(l, result)
		restore := l.waitForWork(result, began.leaderTime.Std(), s.Ahead())
		if restore != nil {
			if err := s.applyRestore(l, restore); err != nil {
				return err
			}
			planner = s.newPlanner()
		}
		writes = l.inbox.waiting()
	}
	return nil
}

// waitForWork returns when there is work for another pass, or the leadership ends. If a restore must come first, it returns that.
// A clock that shows a time before the last pass began is work too. ahead is how far the scheduler's clock is ahead of the machine's.
func (l *leadership) waitForWork(last scheduler.Result, began time.Time, ahead time.Duration) *restoreRequest {
	select {
	case r := <-l.restores:
		return r
	default:
	}
	if len(l.inbox.waiting()) > 0 || last.More {
		return nil
	}
	for now := time.Now(); !now.Before(began) && (last.WakeAt == 0 || now.Add(ahead).Before(last.WakeAt.Std())); now = time.Now() {
		var due <-chan time.Time
		if last.WakeAt != 0 {
			due = time.After(min(time.Until(last.WakeAt.Std().Add(-ahead)), maxSleep))
		}
		select {
		case <-due:
		case r := <-l.restores:
			return r
		case <-l.inbox.arrived:
			return nil
		case <-l.ctx.Done():
			return nil
		}
	}
	return nil
}

// pass runs the scheduler once on the present state. It commits nothing.
func (s *Server) pass(p planner, writes []msg.Write, clock scheduler.Clock) (result scheduler.Result, err error) {
	// The scheduler itself recovers from a panic in any of its stages. Any other must not take down the node's tasks either.
	defer func() {
		if cause := recover(); cause != nil {
			s.metrics.Faults.Inc()
			s.log.Error("the scheduler failed", "error", cause, "stack", string(debug.Stack()))
			err = msg.Errorf(msg.CodeInternal, "the scheduler failed, and nothing was changed: %v", cause)
		}
	}()
	s.local.Ahead = s.Ahead()
	began := time.Now()
	result = p.Pass(s.store.View(), writes, clock, rand.Uint64())
	s.metrics.Pass.Observe(time.Since(began).Seconds())
	// An expression recovers from any panic, so the plan may blame a workflow for a read that this server's disk has failed.
	if s.history != nil && s.history.Err() != nil {
		return scheduler.Result{}, msg.Elsewheref("nothing was changed: %v", s.history.Err())
	}
	s.recordFaults(result.Faults)
	if step := result.ClockStep; step.Abs() >= time.Second {
		s.log.Warn("the time has jumped, since a clock was set or the last leader's differs; no wait ends early for that", "by", step.Round(time.Second))
	}
	for _, what := range result.Ignored {
		s.config.Local.Ignored(what)
	}
	return result, nil
}

// reserveError means that the log had no room for a plan, which therefore never reached Raft.
type reserveError struct{ error }

// refusal is the error that a writer gets.
func (e reserveError) refusal() error {
	return msg.Errorf(msg.CodeUnavailable, "nothing was changed: %v", e.error)
}

// handleFullDisk lets another server lead. If none can, it refuses the waiting writes, and goes on serving reads and heartbeats.
func (s *Server) handleFullDisk(l *leadership, full reserveError) {
	l.warnings.Do(time.Minute, func() { s.log.Error("refusing writes until the log can be written", "error", full) })
	if len(s.cluster.Servers()) > 1 {
		if _, err := s.Transfer(l.ctx, ""); err == nil || l.ctx.Err() != nil {
			return // The leadership is about to end, which sends the writes to the next leader.
		}
	}
	l.inbox.failAll(full.refusal())
	select {
	case r := <-l.restores:
		r.finish(full.refusal())
	default:
	}
}

// commit returns nil once a pass's outcomes may be given to its writers, or else the error that they get instead.
func (s *Server) commit(l *leadership, result scheduler.Result) error {
	switch {
	case result.Plan != nil:
		return s.commitPlan(result.Plan)
	case len(result.Outcomes) > 0:
		// An answer that changed nothing is a read, and a deposed leader must not give it.
		return s.confirm(l.ctx, l)
	}
	return nil
}

// commitPlan returns once a quorum has stored the plan and this server has applied it.
func (s *Server) commitPlan(plan *structs.Plan) error {
	entry, err := fsm.EncodePlan(plan, s.config.keys().Data)
	if err != nil {
		return msg.Errorf(msg.CodeInternal, "%v", err)
	}
	if err := s.storage.Reserve(len(entry)); err != nil {
		return reserveError{err}
	}
	began := time.Now()
	applied := s.raft.Apply(entry, 0)
	err = applied.Error()
	if err == nil {
		err, _ = applied.Response().(error)
	}
	switch {
	case err == nil:
		s.metrics.Commit.Observe(time.Since(began).Seconds())
		s.metrics.PlanRows.Observe(float64(len(plan.Puts) + len(plan.Deletes)))
		s.metrics.PlanBytes.Observe(float64(len(entry)))
		s.log.Trace("committed a plan", "index", plan.Index(), "rows", len(plan.Puts)+len(plan.Deletes), "bytes", len(entry))
		return nil
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress), errors.Is(err, state.ErrStalePlan):
		return msg.Elsewheref("nothing was changed: %v", err)
	default:
		return msg.OutcomeUnknown(err)
	}
}

// recordFaults counts the panics of a pass, and logs the new ones. A stage that fails does so in every pass.
func (s *Server) recordFaults(faults []scheduler.Fault) {
	for _, fault := range faults {
		s.metrics.Faults.Inc()
		if !slices.ContainsFunc(s.faults, func(last scheduler.Fault) bool { return last.Subject == fault.Subject && last.Message == fault.Message }) {
			s.log.Error("the scheduler failed", "on", fault.Subject, "error", fault.Message, "stack", fault.Stack)
		}
	}
	s.faults = faults
}

// recordWaits adds the waits that a committed pass has ended to the metrics.
func (s *Server) recordWaits(waits scheduler.Waits) {
	for _, wait := range waits.ForLocks {
		s.metrics.LockWait.Observe(wait.Seconds())
	}
	for _, wait := range waits.ForNodes {
		s.metrics.NodeWait.Observe(wait.Seconds())
	}
}

// recordEvictions logs and counts the workflows that a committed pass has removed from the archive.
func (s *Server) recordEvictions(evictions []structs.Eviction) {
	for _, e := range evictions {
		level := hclog.Warn
		if e.Cause == structs.EvictedByAge {
			level = hclog.Info
		}
		s.log.Log(level, "evicted a workflow from the archive", "namespace", e.Namespace, "workflow", e.Name, "phase", e.Phase, "cause", e.Cause)
		s.metrics.Evictions.WithLabelValues(string(e.Cause)).Inc()
	}
}
