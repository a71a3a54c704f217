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
	s.world.Now = s.world.Now.Add(by)
	s.do()
}

func TestAWaitThatBeganBeforeTheClockWentBackBeginsAgain(t *testing.T) {
	for name, c := range map[string]struct {
		body  string
		event msg.Event
		over  func(*story) bool
	}{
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
			s := newStory(t, func(w *sim.World) { w.PlanRows = 1 })
			s.do(s.load(bigWorkflow("w", c.body))...)
			s.runTasks()
			if c.event != nil {
				s.do(c.event)
			}
			s.sleep("4s")
			s.jump(-year)
			s.sleep("9s")
			if c.over(s) {
				t.Fatal("it ended early")
			}
			s.sleep("1s")
			if !c.over(s) {
				t.Fatal("it goes on")
			}
			if h := s.header("w"); h.Phase.Finished() && h.FinishedAt < h.StartedAt {
				t.Errorf("the workflow took %s", h.FinishedAt.Sub(h.StartedAt))
			}
		})
	}
}

func TestAJumpThatIsCorrectedLeavesAnOlderDeadlineAlone(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "suspend: {duration: 5h}"))...)
	due := s.world.Now.Add(5 * time.Hour)
	s.world.Now = s.world.Now.Add(time.Hour)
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
