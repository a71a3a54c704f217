package scheduler_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/scheduler"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// doDespiteFaults is do for a state with a planted fault. It fails if the passes never come to rest.
func (s *story) doDespiteFaults(events ...msg.Event) (outcomes []msg.Outcome, faults []scheduler.Fault) {
	s.t.Helper()
	var writes []msg.Write
	for _, event := range events {
		writes = append(writes, msg.Write{Event: event})
	}
	for range 20 {
		result, err := s.world.Pass(writes[len(outcomes):])
		if _, contained := errors.AsType[*sim.FaultError](err); err != nil && !contained {
			s.t.Fatal(err)
		}
		outcomes, faults = append(outcomes, result.Outcomes...), append(faults, result.Faults...)
		if !result.More {
			return outcomes, faults
		}
	}
	s.t.Fatalf("the scheduler spins on %+v", faults)
	return nil, nil
}

func TestAPanicOutsideAWorkflowHoldsUpNoOtherWork(t *testing.T) {
	for name, plant := range map[string]func(structs.Cluster, structs.Time) []structs.Row{
		"a CronWorkflow without its object": func(c structs.Cluster, now structs.Time) []structs.Row {
			c.NextCron = now
			return []structs.Row{&c, &structs.Cron{Namespace: "a", Name: "broken", Next: now}}
		},
		"an expiry without its workflow": func(_ structs.Cluster, now structs.Time) []structs.Row {
			return []structs.Row{&structs.Expiry{At: now, Workflow: 99}}
		},
		"a waiter without its workflow": func(structs.Cluster, structs.Time) []structs.Row {
			return []structs.Row{&structs.Waiter{Queue: (&structs.Demand{}).Queue(), Workflow: 99, Step: 2}}
		},
		"a count of workflows that are not there, which fails in every pass": func(c structs.Cluster, _ structs.Time) []structs.Row {
			c.Archived = 1 << 40
			tally := &structs.Tally{Namespace: "a"}
			tally.Classes[structs.ClassSuccess].Count = 1
			return []structs.Row{&c, tally, &structs.Rank{Namespace: "a", Class: structs.ClassSuccess, Index: 1, Workflow: 99}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, func(w *sim.World) { w.Unchecked, w.Retention.ArchiveCount = true, 10 })
			if err := s.world.Edit(plant(*s.world.View().Cluster(), s.world.Now), nil); err != nil {
				t.Fatal(err)
			}
			_, faults := s.doDespiteFaults(append(s.load(bigWorkflow("w", "steps: [[{name: a, template: ok}]]")), everyMinute("c"))...)
			if len(faults) == 0 {
				t.Fatal("nothing panicked")
			}
			s.doDespiteFaults(s.end(s.allocation(".a"), 0, ""))
			if phase := s.header("w").Phase; phase != structs.PhaseSucceeded {
				t.Errorf("a sound workflow is %s", phase)
			}
			s.world.Now = s.world.Now.Add(time.Minute)
			s.doDespiteFaults()
			if started := len(s.world.Allocations()); started != 1 {
				t.Errorf("a sound CronWorkflow has started %d tasks", started)
			}
		})
	}
}

func everyMinute(name string) msg.Event {
	const source = `{"schedules": ["* * * * *"], "workflowSpec": {"entrypoint": "main", "templates": [{"name": "main", "container": {"command": ["echo"]}}]}}`
	return msg.ApplyEvent{Objects: []*structs.Object{{Kind: spec.KindCronWorkflow, Namespace: sim.Namespace, Name: name, JSON: []byte(source)}}}
}

func TestAWriteThatPanicsIsRefusedAlone(t *testing.T) {
	s := newStory(t, plain)
	broken := s.load(bigWorkflow("broken", "container: {command: [wait]}"))[0].(msg.SubmitEvent)
	broken.Program = nil
	outcomes, _ := s.doDespiteFaults(s.load(bigWorkflow("before", echoes))[0], broken, s.load(bigWorkflow("after", echoes))[0])
	if outcomes[0].Err != nil || msg.CodeOf(outcomes[1].Err) != msg.CodeInternal || outcomes[2].Err != nil {
		t.Errorf("the outcomes are %+v", outcomes)
	}
	s.runTasks()
	if s.header("broken") != nil || s.header("before").Phase != structs.PhaseSucceeded || s.header("after").ID != 2 {
		t.Errorf("the workflows are %+v, %+v and %+v", s.header("before"), s.header("broken"), s.header("after"))
	}
}

func TestAPanicInPlacementEndsOnlyTheWorkflowBeingPlaced(t *testing.T) {
	s := newStory(t, plain)
	s.do(msg.PauseEvent{Paused: true})
	for _, name := range []string{"before", "broken", "after"} {
		s.do(s.load(bigWorkflow(name, echoes))...)
	}
	result := scheduler.PlaceWithPanic(s.world.View(), s.world.Now, s.header("broken").ID)
	s.world.Unchecked = true // The others are placed only in the next pass.
	if err := s.world.Commit(result.Plan); err != nil || !result.More {
		t.Fatalf("the pass asks for another: %t; its plan: %v", result.More, err)
	}
	s.world.Unchecked = false
	s.do()
	s.runTasks()
	if h := s.header("broken"); h.Phase != structs.PhaseError || !strings.Contains(h.Message, "failed on the placement of a task: no such node") {
		t.Errorf("the broken workflow is %s: %s", h.Phase, h.Message)
	}
	if before, after := s.header("before").Phase, s.header("after").Phase; before != structs.PhaseSucceeded || after != before {
		t.Errorf("its neighbours are %s and %s", before, after)
	}
}
