package scheduler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func repeated(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i))
	}
	return text.String()
}

func dagOf(n int, task func(i int) string) string {
	return "dag: {tasks: [" + repeated(n, func(i int) string { return fmt.Sprintf("{name: t%d, template: ok, %s},", i, task(i)) }) + "]}"
}

func after(i int) string {
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("dependencies: [t%d]", i)
}

// shapes give the body of a template with n steps.
var shapes = map[string]func(n int) string{
	"fan-out": func(n int) string {
		return fmt.Sprintf("steps: [[{name: a, template: ok, withSequence: {count: %d}}]]", n)
	},
	"limited fan-out": func(n int) string {
		return fmt.Sprintf("parallelism: 50, steps: [[{name: a, template: ok, withItems: [%s]}]]", repeated(n, func(i int) string { return fmt.Sprint(i, ",") }))
	},
	"chain of steps": func(n int) string {
		return "steps: [" + repeated(n, func(i int) string { return fmt.Sprintf("[{name: s%d, template: ok}],", i) }) + "]"
	},
	"chain of tasks": func(n int) string { return dagOf(n, func(i int) string { return after(i - 1) }) },
	"chain of skipped tasks": func(n int) string {
		return dagOf(n, func(i int) string { return fmt.Sprintf("when: '%t', %s", i == 0, after(i-1)) })
	},
	"split and join": func(n int) string {
		return dagOf(n, func(i int) string {
			if i < n-1 {
				return after(min(i-1, 0))
			}
			return "dependencies: [" + repeated(n-1, func(i int) string { return fmt.Sprintf("t%d,", i) }) + "]"
		})
	},
}

func bigWorkflow(name, body string) string {
	return fmt.Sprintf("metadata: {name: %s}\nspec:\n  entrypoint: main\n  templates:\n  - {name: main, %s}%s", name, body, commonTemplates)
}

type cost struct{ rows, bytes, largestPlan int }

// costOf runs a workflow to its end and deletes it, and adds up the plans.
func costOf(t testing.TB, body string) (c cost) {
	s := newStory(t, func(w *sim.World) {
		w.Unchecked = true
		w.AfterPlan = func(plan *structs.Plan) error {
			entry, err := fsm.EncodePlan(plan, nil)
			rows := len(plan.Puts) + len(plan.Deletes)
			c = cost{c.rows + rows, c.bytes + len(entry), max(c.largestPlan, rows)}
			return err
		}
	})
	s.do(s.load(bigWorkflow("w", body))...)
	s.runTasks()
	ref := structs.WorkflowRef{Namespace: sim.Namespace, Name: "w"}
	if header := s.world.View().WorkflowByName(ref); header.Phase != structs.PhaseSucceeded {
		t.Fatalf("the workflow is %s: %s", header.Phase, header.Message)
	}
	s.do(msg.DeleteEvent{WorkflowRef: ref})
	return c
}

func TestPlansAreBoundedAndFollowTheChange(t *testing.T) {
	testenv.Slow(t)
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			small, large := costOf(t, shape(1000)), costOf(t, shape(4000))
			if large.rows > 5*small.rows || large.bytes > 5*small.bytes {
				t.Errorf("four times the steps cost %+v against %+v", large, small)
			}
			if large.largestPlan > 3*limits.PlanRows {
				t.Errorf("a plan has %d rows", large.largestPlan)
			}
		})
	}
}

func TestSmallWorkflowOvertakesHugeOne(t *testing.T) {
	s := newStory(t, func(w *sim.World) { w.Unchecked = true })
	pass := func(events ...msg.Event) {
		var writes []msg.Write
		for _, event := range events {
			writes = append(writes, msg.Write{Event: event})
		}
		if result, err := s.world.Pass(writes); err != nil || len(result.Outcomes) != len(writes) {
			t.Fatalf("%d of %d writes were taken: %v", len(result.Outcomes), len(writes), err)
		}
	}
	pass(s.load(bigWorkflow("huge", shapes["fan-out"](1_000_000)))...)
	for range 5 {
		pass()
	}
	pass(s.load(bigWorkflow("small", "container: {command: [echo]}"))...)
	live := s.world.Allocations()
	pass(s.end(live[0], 0, ""), s.end(live[1], 0, ""))
	pass(s.end(s.allocation("small"), 0, ""))
	if small := s.world.View().WorkflowByName(structs.WorkflowRef{Namespace: sim.Namespace, Name: "small"}); small.Phase != structs.PhaseSucceeded {
		t.Errorf("the small workflow is still %s", small.Phase)
	}

	// A stop pre-empts the expansion.
	huge := structs.WorkflowRef{Namespace: sim.Namespace, Name: "huge"}
	before := s.world.View().WorkflowByName(huge).Steps
	s.do(msg.ShutdownEvent{WorkflowRef: huge, Strategy: structs.ShutdownStop})
	s.runTasks()
	if header := s.world.View().WorkflowByName(huge); header.Phase != structs.PhaseFailed || header.Steps != before {
		t.Errorf("the stopped workflow is %s and went from %d to %d steps", header.Phase, before, header.Steps)
	}
}

// BenchmarkGrowth reports what a step costs at 20,000 steps as a multiple of its cost at 2,000,
// from parsing to deletion, with the FSM but without Raft.
func BenchmarkGrowth(b *testing.B) {
	for name, shape := range shapes {
		b.Run(name, func(b *testing.B) {
			var small, large float64
			perStep := func(n int) float64 {
				before := b.Elapsed()
				costOf(b, shape(n))
				return float64((b.Elapsed() - before).Microseconds()) / float64(n)
			}
			for range b.N {
				small, large = small+perStep(2000), large+perStep(20000)
			}
			b.ReportMetric(large/small, "growth")
			b.ReportMetric(large/float64(b.N), "µs/step")
		})
	}
}

// waiting is a loop whose items all need one mutex.
func waiting(n int) string {
	return fmt.Sprintf("steps: [[{name: a, withSequence: {count: %d}, inline: {synchronization: {mutex: {name: m}}, container: {command: [echo]}}}]]", n)
}

func TestAReleaseTouchesOnlyWhomItGrants(t *testing.T) {
	rowsOfRelease := func(waiters int) int {
		s := newStory(t, func(w *sim.World) { w.Unchecked = true })
		s.do(s.load(bigWorkflow("w", waiting(waiters)))...)
		result, err := s.world.Pass([]msg.Write{{Event: s.end(s.allocation("a/0:0"), 0, "")}})
		if err != nil || result.More {
			t.Fatalf("the release did not fit in one plan: %v", err)
		}
		s.allocation("a/1:1")
		return len(result.Plan.Puts) + len(result.Plan.Deletes)
	}
	if few, many := rowsOfRelease(10), rowsOfRelease(10_000); few != many {
		t.Errorf("a release changes %d rows with 10 waiters, and %d with 10,000", few, many)
	}
}

func TestThePlanThatAcknowledgesARetryIsTheSameAtAnySize(t *testing.T) {
	t.Parallel()
	rowsOfRetry := func(items int) int {
		s := newStory(t, func(w *sim.World) { w.Unchecked = true })
		s.do(s.load(bigWorkflow("w", fmt.Sprintf("steps: [[{name: a, withSequence: {count: %d}, inline: {container: {command: [exit, '1']}}}]]", items)))...)
		s.runTasks()
		result, err := s.world.Pass([]msg.Write{{Event: msg.RetryEvent{WorkflowRef: structs.WorkflowRef{Namespace: sim.Namespace, Name: "w"}}}})
		if err != nil || result.Outcomes[0].Err != nil || !result.More {
			t.Fatalf("the retry was not acknowledged ahead of its reset: %+v, %v", result.Outcomes, err)
		}
		return len(result.Plan.Puts) + len(result.Plan.Deletes)
	}
	if one, many := rowsOfRetry(1), rowsOfRetry(limits.PlanRows); one != many {
		t.Errorf("the plan has %d rows for one step, and %d for many", one, many)
	}
}

func TestAHugeRetryFromTheArchiveGoesInBoundedPlans(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const items = 3000
	s := newStory(t, func(w *sim.World) {
		w.Unchecked = true
		w.AfterPlan = func(plan *structs.Plan) error {
			if rows := len(plan.Puts) + len(plan.Deletes); rows > 3*limits.PlanRows {
				return fmt.Errorf("a plan has %d rows", rows)
			}
			return nil
		}
	})
	body := fmt.Sprintf("steps: [[{name: a, withSequence: {count: %d}, inline: {container: {command: [exit, '{{workflow.parameters.code}}']}}}]]", items)
	s.do(s.load(strings.Replace(bigWorkflow("w", body), "spec:", "spec:\n  arguments: {parameters: [{name: code, value: '1'}]}", 1))...)
	s.runTasks()
	s.do(msg.CollectEvent{})
	ref := structs.WorkflowRef{Namespace: sim.Namespace, Name: "w", Archived: true}
	result, err := s.world.Pass([]msg.Write{{Event: msg.RetryEvent{WorkflowRef: ref, Parameters: []structs.NamedText{{Name: "code", Text: "0"}}}}})
	if err != nil || result.Outcomes[0].Err != nil || result.Outcomes[0].Workflow.Phase != structs.PhaseRunning || !result.More {
		t.Fatalf("the retry was not acknowledged ahead of its reset: %+v, %v", result.Outcomes, err)
	}
	s.world.NewLeader()
	s.do()
	s.runTasks()
	ref.Archived = false
	if header := s.world.View().WorkflowByName(ref); header.Phase != structs.PhaseSucceeded || header.TasksDone != items || header.Tasks != items {
		t.Errorf("the workflow is %s with %d of %d tasks done", header.Phase, header.TasksDone, header.Tasks)
	}
}

// BenchmarkRelease reports what a release and its grant cost with 10,000 waiters, as a multiple of their cost with 200.
func BenchmarkRelease(b *testing.B) {
	const releases = 100
	timed := func(waiters int) float64 {
		s := newStory(b, func(w *sim.World) { w.Unchecked = true })
		s.do(s.load(bigWorkflow("w", waiting(waiters)))...)
		before := b.Elapsed()
		for range releases {
			s.do(s.end(s.world.Allocations()[0], 0, ""))
		}
		return float64((b.Elapsed() - before).Microseconds()) / releases
	}
	var few, many float64
	for range b.N {
		few, many = few+timed(200), many+timed(10_000)
	}
	b.ReportMetric(many/few, "growth")
	b.ReportMetric(many/float64(b.N), "µs/release")
}

func TestRetentionKeepsUpWithAFloodOfWorkflows(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, body := range map[string]string{"one task": "container: {command: [echo]}", "ten tasks": shapes["fan-out"](10)} {
		t.Run(name, func(t *testing.T) {
			const kept, waiting, inFlight = 50, 64, 150
			s := newStory(t, func(w *sim.World) {
				w.Unchecked, w.Retention.Count, w.Retention.ArchiveCount = true, kept, kept
			})
			var inbox []msg.Write
			reported := map[structs.AllocationID]bool{}
			for submitted := 0; submitted < 1500; {
				for _, a := range s.world.Allocations() {
					if !reported[a.ID] {
						reported[a.ID], inbox = true, append(inbox, msg.Write{Event: s.end(a, 0, "")})
					}
				}
				for running := len(slices.Collect(state.All[*structs.Waiter](s.world.View().Reader))); len(inbox)+running < waiting; submitted++ {
					inbox = append(inbox, msg.Write{Event: s.load(bigWorkflow(fmt.Sprint("w", submitted), body))[0]})
				}
				result, err := s.world.Pass(inbox)
				if err != nil {
					t.Fatal(err)
				}
				inbox = inbox[len(result.Outcomes):]
			}
			if held := len(slices.Collect(state.All[*structs.Workflow](s.world.View().Reader))); held > 2*kept+inFlight {
				t.Errorf("the state holds %d workflows, of which %d may be kept", held, 2*kept)
			}
		})
	}
}
