package server

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// planner is the scheduler as the loop sees it.
type planner interface {
	Pass(view *state.View, writes []msg.Write, now structs.Time, seed uint64) scheduler.Result
}

func (c *Config) newScheduler() planner {
	s := scheduler.New()
	s.Retention = cmp.Or(c.Retention, s.Retention)
	s.Local = c.local
	return s
}

// longestSleep is how often a distant timer is compared with the time of day again. A sleep does not notice
// that the machine was suspended or its clock set forward.
const longestSleep = time.Minute

// loop is the one writer of the state. It returns when the term ends, or when a pass has failed:
// the planner's caches may then hold what the state does not, so the term cannot go on.
func (s *Server) loop(t *term) error {
	planner := s.config.newPlanner()
	// A new leader's first pass has no writes: it takes up the timers and cursors that are in the state.
	var writes []msg.Write
	for t.life.Err() == nil {
		result, err := s.pass(planner, writes)
		if err != nil {
			t.inbox.close(len(writes), err, membership.ErrNotLeading)
			return err
		}
		err = s.commit(t, result)
		if lack, ok := errors.AsType[noRoomError](err); ok {
			s.goWithoutRoom(t, lack)
			planner, writes = s.config.newPlanner(), t.inbox.waiting()
			continue
		} else if err != nil {
			t.inbox.close(len(result.Outcomes), err, membership.ErrNotLeading)
			return err
		}
		s.recordWaits(result.Waits)
		t.inbox.answer(result.Outcomes)
		s.skipWait(t, result)
		if r := t.rest(result, s.Ahead()); r != nil {
			if err := s.carryOut(r); err != nil {
				return err
			}
			planner = s.config.newPlanner()
		}
		writes = t.inbox.waiting()
	}
	return nil
}

// rest waits until there is work for another pass, or the term is over. It returns a restore that must come first.
func (t *term) rest(last scheduler.Result, ahead time.Duration) *restoration {
	select {
	case r := <-t.restores:
		return r
	default:
	}
	if len(t.inbox.waiting()) > 0 || last.More {
		return nil
	}
	for wakeAt := last.WakeAt; wakeAt == 0 || time.Now().Add(ahead).Before(wakeAt.Std()); {
		var due <-chan time.Time
		if wakeAt != 0 {
			due = time.After(min(time.Until(wakeAt.Std().Add(-ahead)), longestSleep))
		}
		select {
		case <-due:
		case r := <-t.restores:
			return r
		case <-t.inbox.arrived:
			return nil
		case <-t.life.Done():
			return nil
		}
	}
	return nil
}

func (s *Server) pass(p planner, writes []msg.Write) (result scheduler.Result, err error) {
	// The scheduler contains a panic in one workflow's work. This is for any other, which must not take down the node's tasks.
	defer func() {
		if cause := recover(); cause != nil {
			s.metrics.Faults.Inc()
			s.log.Error("the scheduler failed", "error", cause, "stack", string(debug.Stack()))
			err = msg.Errorf(msg.CodeInternal, "the scheduler failed, and nothing was changed: %v", cause)
		}
	}()
	if local := s.config.local; local != nil {
		local.Ahead = s.Ahead()
	}
	began := time.Now()
	result = p.Pass(s.store.View(), writes, s.clock.read(began), rand.Uint64())
	s.metrics.Pass.Observe(time.Since(began).Seconds())
	for _, fault := range result.Faults {
		s.metrics.Faults.Inc()
		s.log.Error("the scheduler failed on a workflow", "workflow", fault.Workflow, "error", fault.Message, "stack", fault.Stack)
	}
	for _, what := range result.Ignored {
		s.config.Local.Ignored(what)
	}
	return result, nil
}

// noRoomError is why a plan was not even offered to Raft.
type noRoomError struct{ error }

func (e noRoomError) refusal() error {
	return msg.Errorf(msg.CodeUnavailable, "nothing was changed: %v", e.error)
}

// goWithoutRoom lets another server lead. If none can, it refuses the waiting writes, and the term goes on for reads and heartbeats.
func (s *Server) goWithoutRoom(t *term, lack noRoomError) {
	if t.complaint.Allows(time.Minute) {
		s.log.Error("refusing writes until the log can be written", "error", lack)
	}
	if len(s.cluster.Servers()) > 1 {
		if _, err := s.Transfer(t.life, ""); err == nil || t.life.Err() != nil {
			_ = pause.For(t.life, retryPause) // The term is about to end, which sends the writes to the next leader.
			return
		}
	}
	t.inbox.refuse(t.inbox.length(), lack.refusal())
	select {
	case r := <-t.restores:
		r.err = lack.refusal()
		close(r.done)
	default:
	}
	_ = pause.For(t.life, retryPause)
}

// commit makes a pass's outcomes true, or returns the error that its writers get instead.
func (s *Server) commit(t *term, result scheduler.Result) error {
	if result.Plan == nil {
		if len(result.Outcomes) == 0 {
			return nil
		}
		// An answer that changed nothing is a read, and a deposed leader must not give it.
		return t.confirm(t.life)
	}
	return s.commitPlan(result.Plan)
}

func (s *Server) commitPlan(plan *structs.Plan) error {
	entry, err := fsm.EncodePlan(plan, s.config.keys().Data)
	if err != nil {
		return msg.Errorf(msg.CodeInternal, "%v", err)
	}
	if err := s.storage.Reserve(len(entry)); err != nil {
		return noRoomError{err}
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
