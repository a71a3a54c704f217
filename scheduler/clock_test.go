package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const year = 365 * 24 * time.Hour

// jump moves the clock, as a correction does.
func (s *story) jump(by time.Duration) {
	s.world.SetClock(by)
	s.do()
}

// wait is a template and an event that end after ten seconds.
type wait struct {
	body  string
	event msg.Event
	over  func(*story) bool
}

func (w wait) endsAfter(t *testing.T, jumps []time.Duration, left time.Duration) {
	s := newStory(t, func(w *sim.World) { w.PlanRows = 1 })
	s.do(s.load(bigWorkflow("w", w.body))...)
	s.runTasks()
	if w.event != nil {
		s.do(w.event)
	}
	s.sleep("4s")
	for _, by := range jumps {
		s.jump(by)
	}
	s.sleep((left - time.Second).String())
	if w.over(s) {
		t.Fatalf("after %s it ended early", jumps)
	}
	s.sleep("1s")
	if !w.over(s) {
		t.Fatalf("after %s it goes on", jumps)
	}
	if h := s.header("w"); h.Phase.Finished() && h.FinishedAt < h.StartedAt {
		t.Errorf("after %s the workflow took %s", jumps, h.FinishedAt.Sub(h.StartedAt))
	}
}

func TestNoWaitEndsEarlyWhenTheClockIsSet(t *testing.T) {
	for name, w := range map[string]wait{
		"a suspend":  {body: "suspend: {duration: 10s}", over: func(s *story) bool { return s.header("w").Phase.Finished() }},
		"a deadline": {body: "timeout: 10s, nodeSelector: {no: node}, " + echoes, over: func(s *story) bool { return s.header("w").Phase.Finished() }},
		"a backoff": {
			body: "retryStrategy: {limit: 1, backoff: {duration: 10s}}, container: {command: [exit, '1']}",
			over: func(s *story) bool { return s.header("w").Phase.Finished() },
		},
		"a token": {
			body: echoes, event: msg.TokenEvent{Token: structs.Token{Name: "t", Hash: "h"}, Bootstrap: true, TTL: 10 * time.Second},
			over: func(s *story) bool { return s.world.View().Token("h").Expired(s.world.Now) },
		},
		"a drain": {
			body: "container: {command: [wait]}", event: msg.DrainEvent{Node: "one", Deadline: new(10 * time.Second)},
			over: func(s *story) bool { return len(s.world.Allocations()) == 0 || s.world.Allocations()[0].Stop },
		},
	} {
		t.Run(name, func(t *testing.T) {
			w.endsAfter(t, []time.Duration{-year}, 10*time.Second)
			if name != "a token" {
				w.endsAfter(t, []time.Duration{year}, 6*time.Second)
				w.endsAfter(t, []time.Duration{time.Hour, year, -year - time.Hour}, 6*time.Second)
				w.endsAfter(t, []time.Duration{-year, year}, 10*time.Second)
			}
		})
	}
}

func TestATimerThatHasYetToMoveBearsASecondJump(t *testing.T) {
	s := newStory(t, func(w *sim.World) { w.PlanRows = 1 })
	for _, name := range []string{"a", "b", "c", "d"} {
		s.do(s.load(bigWorkflow(name, "suspend: {duration: 10s}"))...)
	}
	s.world.SetClock(time.Hour)
	if result, err := s.world.Pass(nil); err != nil || !result.More {
		t.Fatalf("one plan has moved all timers: %v", err)
	}
	s.jump(time.Minute)
	var left []time.Duration
	for timer := range state.All[*structs.Timer](s.world.View().Reader) {
		left = append(left, timer.At.Sub(s.world.Now))
	}
	if !slices.Equal(left, slices.Repeat([]time.Duration{10 * time.Second}, 4)) {
		t.Errorf("the timers are due in %v", left)
	}
}

func TestJumpsUseNoneOfMaxDuration(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "retryStrategy: {limit: 5, backoff: {duration: 0s, maxDuration: 10s}}, container: {command: [wait]}"))...)
	s.sleep("4s")
	for _, by := range []time.Duration{year, 3 * time.Second, time.Hour, -time.Hour - time.Second} {
		s.jump(by)
	}
	s.do(s.end(s.world.Allocations()[0], 1, ""))
	if left := s.world.WakeAt().Sub(s.world.Now); s.header("w").Phase.Finished() || left != 6*time.Second {
		t.Errorf("the workflow is %s, and its second attempt has %s", s.header("w").Phase, left)
	}
}

func TestANodesSlowClockShortensNoDeadline(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "activeDeadlineSeconds: 10, container: {command: [wait]}"))...)
	s.sleep("1m")
	a := s.world.Allocations()[0]
	s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now.Add(-time.Hour)}})
	if left := s.world.WakeAt().Sub(s.world.Now); left != 10*time.Second {
		t.Errorf("the task has %s", left)
	}
}

func TestAJumpThatIsCorrectedLeavesAnOlderDeadlineAlone(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "suspend: {duration: 5h}"))...)
	due := s.world.Now.Add(5 * time.Hour)
	s.world.Now = s.world.Now.Add(time.Hour) // As at a restart, this cannot be told from time that has passed.
	s.do(s.load(bigWorkflow("other", "suspend: {}"))...)
	s.jump(-time.Hour + time.Minute)
	if s.world.WakeAt() != due {
		t.Errorf("it is due at %s, and not at %s", s.world.WakeAt().Std(), due.Std())
	}
}

func TestAScheduleGoesOnAfterACorrectionAndRepeatsNoInstant(t *testing.T) {
	s := newStory(t, plain)
	s.do(everyMinute("c"))
	names := func() (names []string) {
		for w := range state.All[*structs.Workflow](s.world.View().Reader) {
			names = append(names, w.Name)
		}
		return names
	}
	s.sleep("10m")
	s.jump(year)
	s.sleep("2m")
	before := len(names())
	// The clock is now five minutes short of where it was before its jump.
	s.jump(-year - 7*time.Minute)
	s.sleep("8m")
	if all := names(); len(all) != before+3 || len(slices.Compact(slices.Sorted(slices.Values(all)))) != len(all) {
		t.Errorf("after %d workflows, there are %v", before, all)
	}
}

func TestAnInstantWhoseWorkflowWasDeletedIsNotRepeated(t *testing.T) {
	s := newStory(t, plain)
	s.do(everyMinute("c"))
	s.sleep("10m")
	for _, w := range slices.Collect(state.All[*structs.Workflow](s.world.View().Reader)) {
		s.do(msg.DeleteEvent{WorkflowRef: structs.WorkflowRef{Namespace: w.Namespace, Name: w.Name}})
	}
	s.runTasks()
	started := s.world.View().Cluster().LastWorkflow
	s.jump(-5 * time.Minute)
	s.sleep("7m")
	if n := s.world.View().Cluster().LastWorkflow - started; n != 2 {
		t.Errorf("%d workflows have started in the two minutes that are new", n)
	}
}

func TestAClockThatJumpsFarAheadEvictsNothingAtOnce(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", echoes))...)
	s.runTasks()
	s.do(msg.CollectEvent{})
	kept := func() bool { return s.world.View().Cluster().Archived == 1 }
	for range 2 {
		s.jump(year)
		s.sleep("59m")
		s.jump(-year)
		s.sleep("2h")
		if !kept() {
			t.Fatal("the workflow has been evicted")
		}
	}
	s.jump(year)
	s.sleep("1h")
	if kept() {
		t.Error("the workflow outlives its age")
	}
}
