package cron_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// story is a simulated cluster with one node.
type story struct {
	t     *testing.T
	world *sim.World
}

func plain(*sim.World) {}

func newStory(t *testing.T, set func(*sim.World)) *story {
	s := &story{t, sim.NewWorld()}
	set(s.world)
	s.do(msg.RegisterEvent{Node: structs.Node{ID: "n1", Name: "one", Abilities: sim.Able, MaxTasks: 128}})
	return s
}

func (s *story) do(events ...msg.Event) {
	s.t.Helper()
	if _, err := s.world.Do(events...); err != nil {
		s.t.Fatal(err)
	}
}

func (s *story) succeed(a *structs.Allocation) {
	s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now, End: &structs.TaskEnd{ExitCode: new(0)}}})
}

var theCron = msg.ObjectRef{Kind: spec.KindCronWorkflow, Namespace: sim.Namespace, Name: "c"}

// cronOf applies the CronWorkflow c, with some fields of JSON and a task that runs a command.
func cronOf(fields, command string) msg.ApplyEvent {
	source := fmt.Sprintf(`{%s, "workflowSpec": {"entrypoint": "main", "templates": [{"name": "main", "container": {"command": [%q]}}]}}`, fields, command)
	return msg.ApplyEvent{Objects: []*structs.Object{{Kind: theCron.Kind, Namespace: theCron.Namespace, Name: theCron.Name, JSON: []byte(source)}}}
}

func (s *story) cron() *structs.Cron { return s.world.View().Cron(theCron.Namespace, theCron.Name) }

// fire lets the next instants of c come. The tasks that echo succeed at once.
func (s *story) fire(instants int) {
	for range instants {
		s.world.Now = s.cron().Next
		s.do()
		for _, a := range s.world.Allocations() {
			if a.Task.Command[0] == "echo" {
				s.succeed(a)
			}
		}
	}
}

func (s *story) listed() (n int) {
	for w := range state.All[*structs.Workflow](s.world.View().Reader) {
		if !w.Archived && !w.Deleting {
			n++
		}
	}
	return n
}

func TestASuspensionHoldsUntilTheFileChangesIt(t *testing.T) {
	// Each word is an action, and what follows it: + for a schedule that fires, - for a suspended one.
	for _, history := range []string{
		"unset+ suspend- unset- edited- resume+ unset+",
		"false+ suspend- false- unset- false+",
		"true- resume+ true+ suspend- true- unset+",
		"unset+ suspend- true- unset+",
		"false+ true- false+",
		"unset+ put-true- unset- put-unset+ unset+",
		"unset+ suspend- put-true- unset-",
		"unset+ suspend- create-false- unset-",
		"unset+ suspend- forget- false- unset- forget- unset- resume+ forget+ true-",
	} {
		s := newStory(t, plain)
		for i, word := range strings.Fields(history) {
			action, fires := word[:len(word)-1], strings.HasSuffix(word, "+")
			fields := `"schedule": "@daily"`
			if said := action[strings.LastIndex(action, "-")+1:]; said == "true" || said == "false" {
				fields += `, "suspend": ` + said
			}
			event := cronOf(fields, "echo")
			switch verb, _, _ := strings.Cut(action, "-"); verb {
			case "suspend", "resume":
				s.do(msg.SuspendCronEvent{Namespace: theCron.Namespace, Name: theCron.Name, Suspend: verb == "suspend"})
			case "forget": // as in a row of format 1
				old := *s.world.View().Object(theCron.Kind, theCron.Namespace, theCron.Name)
				old.AppliedSuspend = ""
				if err := s.world.Edit([]structs.Row{&old}, nil); err != nil {
					t.Fatal(err)
				}
			case "edited":
				s.do(cronOf(`"schedule": "@hourly"`, "echo"))
			case "put":
				event.Replaces = new(structs.Index(0))
				s.do(event)
			default:
				event.CreateOnly = verb == "create"
				s.do(event)
			}
			if got := s.cron().Next != 0; got != fires {
				t.Errorf("after word %d of %q, firing is %t", i+1, history, got)
			}
		}
	}
}

func TestAFixedHourFiresOnceWhenTheClocksChange(t *testing.T) {
	at := func(text string) structs.Time {
		instant, err := time.Parse(time.DateTime, text)
		if err != nil {
			t.Fatal(err)
		}
		return structs.TimeOf(instant)
	}
	for _, c := range []struct{ name, start, looks, fired string }{
		{"skipped", "2040-03-24 12:00:00", "2040-03-25 01:00:00,2040-03-25 01:30:00", "2040-03-25 01:00:00"},
		{"skipped and caught up", "2040-03-20 12:00:00", "2040-03-25 03:00:00", "2040-03-25 01:00:00"},
		{"repeated", "2040-10-27 12:00:00", "2040-10-28 00:30:00,2040-10-28 01:30:00", "2040-10-28 00:30:00"},
		{"repeated and caught up", "2040-10-20 12:00:00", "2040-10-28 01:10:00,2040-10-28 01:30:00", "2040-10-28 00:30:00"},
	} {
		s := newStory(t, func(w *sim.World) { w.Now = at(c.start) })
		s.do(cronOf(`"schedule": "30 2 * * *", "timezone": "Europe/Berlin", "startingDeadlineSeconds": 36000`, "echo"))
		for look := range strings.SplitSeq(c.looks, ",") {
			s.world.Now = at(look)
			s.do()
		}
		if s.listed() != 1 || s.cron().Last != at(c.fired) {
			t.Errorf("%s: %d workflows were started, the last for %v", c.name, s.listed(), s.cron().Last.Std())
		}
	}
}

func TestALongHistoryIsKeptAndRemovedInBoundedPlans(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	s := newStory(t, func(w *sim.World) { w.Unchecked = true })
	keeping := func(n int) msg.Event {
		return cronOf(fmt.Sprintf(`"schedule": "@every 1s", "successfulJobsHistoryLimit": %d`, n), "echo")
	}
	shrinks := func(event msg.Event, to int) {
		t.Helper()
		if _, err := s.world.Pass([]msg.Write{{Event: event}}); err != nil || s.listed() <= to {
			t.Fatalf("one plan left %d workflows: %v", s.listed(), err)
		}
	}
	s.do(keeping(1200))
	s.fire(1210)
	if s.listed() != 1200 {
		t.Fatalf("%d workflows are kept", s.listed())
	}
	shrinks(keeping(600), 600)
	s.do()
	if s.listed() != 600 {
		t.Fatalf("%d workflows are kept under a lower limit", s.listed())
	}
	shrinks(msg.DeleteObjectEvent{ObjectRef: theCron}, 0)
	s.do(keeping(1))
	if s.listed() != 0 || len(slices.Collect(state.All[*structs.Cron](s.world.View().Reader))) != 1 || s.cron().Next == 0 {
		t.Errorf("the deleted CronWorkflow left %d workflows, and its successor has %+v", s.listed(), s.cron())
	}
}

func TestAHistoryForgetsWhatRetentionHasTaken(t *testing.T) {
	s := newStory(t, func(w *sim.World) { w.Retention.Count = 3 })
	s.do(cronOf(`"schedule": "@every 1s", "successfulJobsHistoryLimit": 1000000`, "echo"))
	s.fire(20)
	if len(s.cron().Successes) > 4 {
		t.Errorf("the row lists %v", s.cron().Successes)
	}
}

func TestInstantsBeyondTheRunningLimitAreCountedAndShown(t *testing.T) {
	limittest.Lower(t, &limits.CronRunning, 2)
	s := newStory(t, plain)
	message := func() string {
		object := s.world.View().Object(theCron.Kind, theCron.Namespace, theCron.Name)
		return view.Object(&msg.ObjectDetail{Object: object, Cron: s.cron()}).Status.Message
	}
	s.do(cronOf(`"schedule": "@every 1s"`, "wait"))
	s.fire(2)
	if s.listed() != 2 || message() != "" {
		t.Errorf("at the limit there are %d workflows: %s", s.listed(), message())
	}
	s.fire(3)
	s.succeed(s.world.Allocations()[0])
	s.fire(1)
	if s.listed() != 3 || !strings.HasPrefix(message(), "instants dropped at the limit cron-running (2): 3,") {
		t.Errorf("once there is room again there are %d workflows: %s", s.listed(), message())
	}
}

func TestAnEditedStopStrategyIsAskedAgain(t *testing.T) {
	s := newStory(t, plain)
	var stopped []bool
	for _, c := range []struct{ runs, instants int }{{1, 1}, {1, 0}, {0, 0}, {3, 1}, {3, 1}} {
		s.do(cronOf(fmt.Sprintf(`"schedule": "@every 1s", "stopStrategy": {"expression": "cronworkflow.succeeded >= %d"}`, c.runs), "echo"))
		s.fire(c.instants)
		stopped = append(stopped, s.cron().Stopped)
	}
	if want := []bool{true, true, true, false, true}; !slices.Equal(stopped, want) || s.cron().Succeeded != 3 {
		t.Errorf("stopped is %v, want %v, after %d runs", stopped, want, s.cron().Succeeded)
	}
}

func TestWhenReadsTheCronWorkflowsVariables(t *testing.T) {
	for when, problem := range map[string]string{
		`{{cronworkflow.name}} == c && {{ cronworkflow.namespace }} == default`:              "",
		`{{cronworkflow.succeeded}} < 1 && {{=cronworkflow.failed + 1}} == 1`:                "",
		`{{= cronworkflow.lastScheduledTime == nil && len(cronworkflow.annotations) == 0 }}`: "",
		`{{= cronworkflow.labels['a.b/c'] == '<"\\é>' }}`:                                    "",
		`{{= cronworkflow.name == 'other' }}`:                                                "its when is false",
		`{{cronworkflow.labels.absent}} == x`:                                                "when: in {{cronworkflow.labels.absent}}: the result is nil",
	} {
		s := newStory(t, plain)
		event := cronOf(`"schedule": "@every 1s", "when": `+lang.Marshal(when), "echo")
		event.Objects[0].Labels = map[string]string{"a.b/c": `<"\é>`}
		s.do(event)
		s.fire(1)
		if got := s.cron().Problem; (got == "") != (problem == "") || !strings.HasSuffix(got, problem) {
			t.Errorf("%s: got the problem %q, want %q", when, got, problem)
		}
	}
}

func TestWhenHasTheTagsOfTheRestOfTheLanguage(t *testing.T) {
	s := newStory(t, plain)
	s.do(cronOf(`"schedule": "@every 1s", "when": "{{= {a: {b: 1}}.a.b == 1 && cronworkflow.name != '}}' }}"`, "echo"))
	s.fire(1)
	if s.listed() != 1 {
		t.Errorf("nothing was started: %s", s.cron().Problem)
	}
}

func TestAStopStrategysProblemQuotesItsExpression(t *testing.T) {
	s := newStory(t, plain)
	s.do(cronOf(`"schedule": "@every 1s", "stopStrategy": {"expression": "cronworkflow.name"}`, "echo"))
	s.fire(1)
	if got, want := s.cron().Problem, "stopStrategy: failed to evaluate `cronworkflow.name`: the result is the string"; !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCronWorkflowsTakeTurnsWhenTooManyAreDue(t *testing.T) {
	t.Parallel()
	const crons = 30
	s := newStory(t, func(w *sim.World) { w.Unchecked = true })
	const source = `{"schedule": "@every 1s", "workflowSpec": {"entrypoint": "main", "templates": [{"name": "main", "suspend": {}}]}}`
	for i := range crons {
		s.do(msg.ApplyEvent{Objects: []*structs.Object{{Kind: spec.KindCronWorkflow, Namespace: sim.Namespace, Name: fmt.Sprint("c", i), JSON: []byte(source)}}})
	}
	// A leader that makes one plan a second never catches up.
	for range crons {
		s.world.Now = s.world.Now.Add(time.Second)
		if result, err := s.world.Pass(nil); err != nil || !result.More {
			t.Fatalf("one plan had room for them all: %v", err)
		}
	}
	for row := range state.All[*structs.Cron](s.world.View().Reader) {
		if row.Last == 0 {
			t.Errorf("%s never fired: %s", row.Name, row.Problem)
		}
	}
}
