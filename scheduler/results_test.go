package scheduler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// giving runs a workflow in which every task that waits ends with the result, and returns why it did not succeed.
// ran counts those tasks.
func (s *story) giving(name, body string, result structs.TaskEnd) (problem string, ran int) {
	s.do(s.load(bigWorkflow(name, body))...)
	for ; len(s.world.Allocations()) > 0; s.runTasks() {
		a, end := s.world.Allocations()[0], result
		end.ExitCode = new(0)
		if a.Task.Request != nil {
			end.Response = &structs.HTTPResponse{Status: 200}
		}
		s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now, End: &end}})
		ran++
	}
	// A hook's Error is not its workflow's.
	for step := range s.world.View().Steps(s.header(name).ID, structs.EntrySeq) {
		if step.Phase == structs.PhaseError {
			problem += step.Message
		}
	}
	return problem + s.problemOf(name), ran
}

// padded is a result of n bytes that is also JSON.
func padded(n int) string { return "[" + strings.Repeat(" ", n-3) + "1]" }

func TestEveryUseOfAResultThatIsNotWholeIsAnError(t *testing.T) {
	const first = "steps: [[{name: a, template: wait}]"
	then := func(fields string) string { return first + ", [{name: b, " + fields + "}]]" }
	passing := func(value string) string {
		return then(`template: say, arguments: {parameters: [{name: text, value: "` + value + `"}]}`)
	}
	output := func(from string) string {
		return first + "], outputs: {parameters: [{name: p, valueFrom: {default: d, " + from + "}}]}"
	}
	const use = `[{name: b, template: ok, when: "{{=len(steps.a.outputs.result)}} > 0"}]]`
	uses := map[string]string{
		"a tag":              passing("{{steps.a.outputs.result}}"),
		"a fallback":         passing("{{=steps.a.outputs.result ?? 'none'}}"),
		"a map":              passing("{{=len(steps.a.outputs)}}"),
		"an input's default": then(`template: has, arguments: {parameters: [{name: p, value: "{{steps.a.outputs.result}}"}]}`) + "}\n  - {name: has, inputs: {parameters: [{name: p, default: d}]}, " + echoes,
		"when":               first + ", " + use,
		"a loop's when":      then(`template: ok, withItems: [1], when: "{{=len(steps.a.outputs.result)}} > 0"`),
		"withParam":          then(`template: ok, withParam: "{{steps.a.outputs.result}}"`),
		"a hook":             `steps: [[{name: a, template: wait, hooks: {h: {template: ok, expression: "(steps.a.outputs.result ?? '') != '' && steps.a.status == 'Succeeded'"}}}]]`,
		"a loop's results":   "steps: [[{name: a, template: wait, withItems: [1, 2]}], " + use,
		"a retried task":     "steps: [[{name: a, template: again}], " + use + "}\n  - {name: again, retryStrategy: {limit: 1}, container: {command: [wait]}",
		"a response":         "steps: [[{name: a, template: get}], " + use + "}\n  - {name: get, http: {url: 'http://localhost/200'}",
		"a condition":        `http: {url: 'http://localhost/200', successCondition: "response.body != ''"}`,
		"a whole response":   `http: {url: 'http://localhost/200', successCondition: "let r = response; r.body != ''"}`,
		"an output":          output(`parameter: "{{steps.a.outputs.result}}"`),
		"an output's value":  output(`expression: "steps.a.outputs.result ?? 'none'"`),
	}
	limittest.Lower(t, &limits.ParameterBytes, 2*structs.CutResultBytes)
	most := limits.ParameterBytes.Max
	flawed := map[string]structs.TaskEnd{
		"exceeds the limit parameter-bytes": {Result: padded(most + 1), ResultUncut: true},
		"may lack a part":                   {Result: "[1]", ResultUncut: true, ResultHasGap: true},
		"was cut":                           {Result: padded(structs.CutResultBytes)},
	}
	for name, body := range uses {
		for _, size := range []int{structs.CutResultBytes, most} {
			if problem, _ := newStory(t, plain).giving("w", body, structs.TaskEnd{Result: padded(size), ResultUncut: true}); problem != "" {
				t.Errorf("%s, with %d bytes: %.300s", name, size, problem)
			}
		}
		for want, end := range flawed {
			problem, _ := newStory(t, plain).giving("w", body, end)
			if !strings.Contains(problem, want) || !strings.Contains(problem, "as an artifact") {
				t.Errorf("%s: got %.300q, want %q", name, problem, want)
			}
		}
	}
	for _, unused := range []string{
		then(`template: ok, when: "{{steps.a.status}} == Succeeded"`),
		"http: {url: 'http://localhost/200'}",
		`http: {url: 'http://localhost/200', successCondition: "response.statusCode == 200 && request.body == ''"}`,
	} {
		for _, end := range flawed {
			if problem, _ := newStory(t, plain).giving("w", unused, end); problem != "" {
				t.Errorf("%s: %.300s", unused, problem)
			}
		}
	}
}

func TestAResultThatTheFirstReleaseCutIsAnErrorAfterTheUpgrade(t *testing.T) {
	const body = `steps: [[{name: a, template: wait}], [{name: gate, template: wait}], [{name: b, template: ok, when: "{{=len(steps.a.outputs.result)}} > 0"}]]`
	for size, want := range map[int]string{structs.CutResultBytes - 1: "", structs.CutResultBytes: "the result of a was cut"} {
		r := newRerun(t, false)
		end := func(step, result string) {
			a := r.allocation(step)
			r.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{
				ID: a.ID, StartedAt: r.world.Now, End: &structs.TaskEnd{ExitCode: new(0), Result: result, ResultUncut: true},
			}})
			r.runTasks()
		}
		r.do(r.load(bigWorkflow("w", body))...)
		end("a", padded(size))
		r.toFormat1()
		end("gate", "")
		if problem := r.problemOf("w"); (problem == "") != (want == "") || !strings.Contains(problem, want) {
			t.Errorf("%d bytes: got %.300q, want %q", size, problem, want)
		}
	}
}

func TestACacheGivesAWholeResultOrNone(t *testing.T) {
	const memoized = "}\n  - {name: once, memoize: {key: k, cache: {configMap: {name: c}}}, container: {command: [wait]}"
	const unread = "steps: [[{name: a, template: once}]]" + memoized
	reading := func(size int) string {
		return fmt.Sprintf(`steps: [[{name: a, template: once}], [{name: b, template: bad, when: "{{=len(steps.a.outputs.result)}} != %d"}]]`, size) + memoized
	}
	const large, medium = 5 << 20, 400 << 10
	s := newStory(t, plain)
	for i, c := range []struct {
		what, body   string
		printed, ran int
		problem      string
	}{
		{"a large result that nobody reads", unread, large, 1, ""},
		{"is no reason to run again", unread, large, 0, ""},
		{"but for a reader", reading(large), large, 1, "as an artifact"},
		{"for whom a smaller one is kept", reading(medium), medium, 1, ""},
		{"whole", reading(medium), medium, 0, ""},
	} {
		problem, ran := s.giving(fmt.Sprint("w", i), c.body, structs.TaskEnd{Result: padded(c.printed), ResultUncut: true})
		if ran != c.ran || (problem == "") != (c.problem == "") || !strings.Contains(problem, c.problem) {
			t.Errorf("%s: it ran %d times, and gave %.300q", c.what, ran, problem)
		}
	}
}

func TestTheListOfFailuresIsWholeOrAnError(t *testing.T) {
	limittest.Lower(t, &limits.ParameterBytes, 10_000)
	for count, want := range map[int]string{40: "", 100: "the list of failures exceeds the limit parameter-bytes"} {
		body := fmt.Sprintf(`steps: [[{name: a, template: bad, withSequence: {count: "%d"}, continueOn: {failed: true}}],
    [{name: b, template: bad, when: "{{=len(fromJSON(fromJSON(workflow.failures)))}} < %[1]d"}]]`, count)
		if problem := runBesideAnother(t, body); (problem == "") != (want == "") || !strings.Contains(problem, want) {
			t.Errorf("%d failures: %.300q", count, problem)
		}
	}
}

func TestAFailedTasksOutputThatIsTooLargeDoesNotPassForMissing(t *testing.T) {
	const body = `steps: [[{name: a, template: writes, continueOn: {failed: true}}], [{name: b, template: ok, when: "'{{steps.a.outputs.parameters.p}}' == d"}]]}
  - {name: writes, container: {command: [wait]}, outputs: {parameters: [{name: p, valueFrom: {path: /p, default: d}}]}`
	for tooLarge, want := range map[bool]string{false: "", true: "the output p of a was too large"} {
		s := newStory(t, plain)
		s.do(s.load(bigWorkflow("w", body))...)
		a, end := s.allocation("a"), &structs.TaskEnd{ExitCode: new(1), Outputs: []structs.OutputValue{{Name: "p", Problem: "/p: no", TooLarge: tooLarge}}}
		s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now, End: end}})
		s.runTasks()
		if problem := s.problemOf("w"); (problem == "") != (want == "") || !strings.Contains(problem, want) {
			t.Errorf("got %q, want %q", problem, want)
		}
	}
}
