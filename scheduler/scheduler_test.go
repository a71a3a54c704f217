package scheduler_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func plain(*sim.World) {}

func (s *story) header(name string) *structs.Workflow {
	return s.world.View().WorkflowByName(structs.WorkflowRef{Namespace: sim.Namespace, Name: name})
}

func TestPanicEndsOnlyItsWorkflow(t *testing.T) {
	s := newStory(t, plain)
	broken := s.load(bigWorkflow("broken", "dag: {tasks: [{name: a, template: wait}, {name: b, template: wait}, {name: c, template: ok, depends: a}]}"))
	broken[0].(msg.SubmitEvent).Program.Template("ok").Template = &spec.Template{} // no validator lets this through
	s.do(append(broken, s.load(bigWorkflow("sound", "container: {command: [wait]}"))...)...)

	result, err := s.world.Pass([]msg.Write{{Event: s.end(s.allocation(".a"), 0, "")}, {Event: s.end(s.allocation("sound"), 0, "")}})
	if _, contained := errors.AsType[*sim.FaultError](err); !contained || len(result.Outcomes) != 2 {
		t.Fatalf("the pass answered %d writes and ended with: %v", len(result.Outcomes), err)
	}
	s.runTasks()
	if h := s.header("broken"); h.Phase != structs.PhaseError || !strings.Contains(h.Message, "the scheduler failed") {
		t.Errorf("the broken workflow is %s: %s", h.Phase, h.Message)
	}
	if h := s.header("sound"); h.Phase != structs.PhaseSucceeded {
		t.Errorf("its neighbour is %s", h.Phase)
	}
	if live := s.world.Allocations(); len(live) > 0 {
		t.Errorf("%d tasks are left", len(live))
	}
}

func TestRequestIDTakesEffectOnceAndIsKeptForADay(t *testing.T) {
	s := newStory(t, plain)
	event := s.load(strings.Replace(bigWorkflow("w-", "container: {command: [wait]}"), "{name: w-}", "{generateName: w-}", 1))[0]
	send := func(digest string) msg.Outcome {
		result, err := s.world.Pass([]msg.Write{{RequestID: "id", Digest: digest, Event: event}})
		if err != nil {
			t.Fatal(err)
		}
		return result.Outcomes[0]
	}
	first := send("same")
	s.world.NewLeader()
	s.sleep("23h")
	if again := send("same"); again.Workflow.UID != first.Workflow.UID {
		t.Errorf("the repeat made %s beside %s", again.Workflow.Name, first.Workflow.Name)
	}
	if other := send("other"); other.Err == nil || other.Err.Code != msg.CodeConflict {
		t.Errorf("another request under the same ID got %+v", other)
	}
	s.sleep("1h")
	if late := send("same"); late.Workflow.Name == first.Workflow.Name {
		t.Error("the request was never forgotten")
	}
}

func TestOnlyTheCurrentAllocationsReportCounts(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "retryStrategy: {}, container: {command: [wait]}"))...)
	first := s.allocation("w/0")
	s.do(s.end(first, 1, ""))
	impostor := *s.allocation("w/1")
	impostor.Node = "another"

	before := s.world.View().Cluster().Index
	s.do(s.end(first, 0, ""), s.end(&impostor, 0, ""))
	if after := s.world.View().Cluster().Index; after != before {
		t.Errorf("a repeated report and one from the wrong node caused %d plans", after-before)
	}
}

func TestEndAndNextPlacementShareAPlan(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", shapes["chain of steps"](2)))...)
	result, err := s.world.Pass([]msg.Write{{Event: s.end(s.allocation("s0"), 0, "")}})
	if err != nil || result.More || s.allocation("s1").Index != result.Plan.Index() {
		t.Errorf("the next task was not placed at once: more=%t, %v", result.More, err)
	}
}

func TestEndlessRecursionIsRefusedByName(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "steps: [[{name: again, template: main, withItems: [left, right]}]]"))...)
	if h := s.header("w"); h.Phase != structs.PhaseError || !strings.Contains(h.Message, limits.TemplateDepth.Name) || h.Steps > 1000 {
		t.Errorf("the workflow is %s after %d steps: %s", h.Phase, h.Steps, h.Message)
	}
}

func TestRetriesWithNoLimitSlowDown(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "retryStrategy: {}, container: {command: [exit, '1']}"))...)
	s.runTasks()
	s.sleep("5s")
	if attempts := s.header("w").Tasks; attempts != 16 {
		t.Errorf("there were %d attempts in five seconds", attempts)
	}
}

func TestCostlyExpressionsCountAgainstAPass(t *testing.T) {
	s := newStory(t, plain)
	loop := `steps: [[{name: a, template: ok, withSequence: {count: 100}, when: "{{=len(map(1..50000, # + asInt(item)))}} > 0"}]]`
	if _, err := s.world.Pass([]msg.Write{{Event: s.load(bigWorkflow("w", loop))[0]}}); err != nil {
		t.Fatal(err)
	}
	if started := s.header("w").Tasks; started == 0 || started > 4 {
		t.Errorf("one pass evaluated %d items", started)
	}
}

func TestOversizedAggregateIsRefusedByName(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", `steps: [
    [{name: a, template: say, withSequence: {count: 20}, arguments: {parameters: [{name: text, value: "{{=repeat('x', 900000)}}"}]}}],
    [{name: b, template: ok, when: "{{=len(steps.a.outputs.parameters.text)}} > 0"}]]`))...)
	s.runTasks()
	if h := s.header("w"); !strings.Contains(h.Message, "items gave exceeds the limit "+limits.TaskBytes.Name) {
		t.Errorf("the workflow is %s: %s", h.Phase, h.Message)
	}
}

func TestDefaultDoesNotHideAnOversizedOutput(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "container: {command: [wait]}, outputs: {parameters: [{name: p, valueFrom: {path: /p, default: D}}]}"))...)
	end := s.end(s.allocation("w"), 0, "").(msg.ReportEvent)
	end.Report.End.Outputs[0] = structs.OutputValue{Name: "p", Problem: "too large", TooLarge: true}
	s.do(end)
	if h := s.header("w"); h.Phase != structs.PhaseError || h.Message != "output parameter p: too large" {
		t.Errorf("the workflow is %s: %s", h.Phase, h.Message)
	}
}

func TestLoopTellsQueuedItemsFromActiveOnes(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "steps: [[{name: a, withSequence: {count: 130}, inline: {retryStrategy: {}, container: {command: [wait]}}}]]"))...)
	h := s.header("w")
	outline, _ := s.world.View().Outline(h.ID, 10)
	if counts := view.Step(h, outline[2], true).Counts; counts.Active != 128 || counts.Queued != 2 {
		t.Errorf("130 items on a node for 128 count as %+v", counts)
	}
}
