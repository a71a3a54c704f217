package scheduler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// filler is a tag that gives n bytes, so that only the scheduler learns the size.
func filler(n int) string {
	return fmt.Sprintf("{{=repeat('x', %d)}}", n)
}

func passing(template, parameter, value string) string {
	return fmt.Sprintf(`{name: a, template: %s, arguments: {parameters: [{name: %s, value: "%s"}]}}`, template, parameter, value)
}

const echoes = "container: {command: [echo]}"

// idleTaskBytes is the size of a script task but for its source.
func idleTaskBytes(t *testing.T) int {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "script: {command: [echo], source: x}"))...)
	return s.allocation("w").Task.Bytes() - len("x")
}

func TestAWorkflowMayReachEachLimitButNotPassIt(t *testing.T) {
	for name, c := range map[string]struct {
		limit   *limits.Limit
		lowered int
		// body gives a main template that comes to n, and may go on with further templates.
		body func(n int) string
	}{
		"steps": {&limits.WorkflowSteps, 50, func(n int) string {
			const around = 4 // the top step, the entrypoint, its group and the loop
			return shapes["fan-out"](n - around)
		}},
		"a sequence": {&limits.LoopItems, 20, func(n int) string {
			return fmt.Sprintf(`steps: [[{name: a, template: ok, withSequence: {count: "{{=%d}}"}}]]`, n)
		}},
		"a list": {&limits.LoopItems, 20, func(n int) string {
			return fmt.Sprintf(`steps: [[{name: a, template: ok, withParam: "{{=toJson(1..%d)}}"}]]`, n)
		}},
		"recursion": {&limits.TemplateDepth, 0, func(n int) string {
			return fmt.Sprintf(`inputs: {parameters: [{name: depth, value: "1"}]}, steps: [[{name: a, template: main, when: "{{inputs.parameters.depth}} < %d",
    arguments: {parameters: [{name: depth, value: "{{=asInt(inputs.parameters.depth) + 1}}"}]}}]]`, n)
		}},
		"an input": {&limits.ParameterBytes, 1000, func(n int) string {
			return "steps: [[" + passing("say", "text", filler(n)) + "]]"
		}},
		"an output": {&limits.ParameterBytes, 1000, func(n int) string {
			return fmt.Sprintf(`container: {command: [echo, "%s"]}, outputs: {parameters: [{name: p, valueFrom: {path: /p}}]}`, filler(n))
		}},
		"a raw artifact": {&limits.ParameterBytes, 1000, func(n int) string {
			empty := structs.Artifact{Name: "in"}
			return fmt.Sprintf(`%s, inputs: {artifacts: [{name: in, path: /in, raw: {data: "%s"}}]}`, echoes, filler(n-empty.Weight()))
		}},
		"a script": {&limits.TaskBytes, 10_000, func(n int) string {
			return fmt.Sprintf(`script: {command: [echo], source: "%s"}`, filler(n-idleTaskBytes(t)))
		}},
		"a loop's outputs": {&limits.TaskBytes, 10_000, func(n int) string {
			return fmt.Sprintf(`steps: [[{name: a, template: say, withItems: [5000, %d], arguments: {parameters: [{name: text, value: "{{=repeat('x', asInt(item))}}"}]}}],
    [{name: b, template: ok, when: "{{=len(steps.a.outputs.parameters.text)}} > 0"}]]`, n-5000)
		}},
		"all inputs": {&limits.ExpressionBytes, 1_000_000, func(n int) string {
			const each = 10_000
			input := func(i int) string {
				return fmt.Sprintf(`{name: p%d, value: "%s"},`, i, strings.Repeat("x", min(each, n-i*each)))
			}
			return "suspend: {duration: '0'}, inputs: {parameters: [" + repeated((n+each-1)/each, input) + "]}"
		}},
		"mounted files": {&limits.MountedFiles, 20, func(n int) string {
			item := func(i int) string { return fmt.Sprintf("{path: f%d, fieldRef: {fieldPath: metadata.name}},", i) }
			return "container: {command: [echo], volumeMounts: [{name: v, mountPath: /v}]}, volumes: [{name: v, downwardAPI: {items: [" + repeated(n-1, item) + "]}}]"
		}},
		"an artifact's key": {&limits.ArtifactNameBytes, 0, func(n int) string {
			return fmt.Sprintf(`container: {command: [echo, x]}, outputs: {artifacts: [{name: out, path: /out, s3: {key: "%s"}}]}`, filler(n))
		}},
		"a demand": {&limits.DemandBytes, 0, func(n int) string {
			return fmt.Sprintf(`%s, tolerations: [{key: k, value: "%s"}]`, echoes, filler(n-len(`{"tolerations":[{"key":"k","value":""}]}`)))
		}},
		"devices": {&limits.TaskDevices, 0, func(n int) string {
			return fmt.Sprintf("container: {command: [echo], resources: {limits: {example.com/token: %d}}}", n)
		}},
		"ports": {&limits.TaskPorts, 0, func(n int) string {
			return "container: {command: [echo]}, annotations: {weir/ports: '1" + repeated(n-1, func(i int) string { return fmt.Sprint(",", i+2) }) + "'}"
		}},
		"grace": {&limits.GraceSeconds, 0, func(n int) string {
			return fmt.Sprintf(`%s, podSpecPatch: "terminationGracePeriodSeconds: {{=%d}}"`, echoes, n)
		}},
		"locks": {&limits.StepLocks, 0, func(n int) string {
			return echoes + ", synchronization: {mutexes: [" + repeated(n, func(i int) string { return fmt.Sprintf("{name: m%d},", i) }) + "]}"
		}},
		"a lock's name": {&limits.LockNameBytes, 0, func(n int) string {
			return fmt.Sprintf(`%s, synchronization: {mutexes: [{name: "%s"}]}`, echoes, filler(n-len("default/Mutex/")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.lowered != 0 {
				limittest.Lower(t, c.limit, c.lowered)
			}
			if problem := runBesideAnother(t, c.body(c.limit.Max)); problem != "" {
				t.Errorf("at the limit: %.300s", problem)
			}
			want := fmt.Sprintf("exceeds the limit %s (%d)", c.limit.Name, c.limit.Max)
			if problem := runBesideAnother(t, c.body(c.limit.Max+1)); !strings.Contains(problem, want) {
				t.Errorf("one above the limit: %.300q", problem)
			}
		})
	}
}

// runBesideAnother runs a workflow to its end while another one runs, and returns why it was refused or did not succeed.
func runBesideAnother(t *testing.T, body string) (problem string) {
	t.Helper()
	s := newStory(t, plain)
	s.do(msg.RegisterEvent{Node: structs.Node{ID: nodeID, Name: "one", Abilities: sim.Able, MaxTasks: 128, Capacity: structs.Resources{"example.com/token": 1 << 20}}})
	s.do(s.load(bigWorkflow("other", "steps: [[{name: first, template: wait}], [{name: then, template: ok}]]"))...)
	if events, err := s.world.Load([]byte(bigWorkflow("w", body))); err != nil {
		problem = err.Error()
	} else {
		s.do(events...)
		s.runTasks()
		problem = s.problemOf("w")
	}
	s.do(s.end(s.allocation("first"), 0, ""))
	s.runTasks()
	if other := s.problemOf("other"); other != "" {
		t.Errorf("the other workflow: %s", other)
	}
	return problem
}

// problemOf is empty for a workflow that has succeeded, and else has its messages.
func (s *story) problemOf(name string) string {
	h := s.header(name)
	if !h.Phase.Finished() {
		s.t.Fatalf("%s is still %s", name, h.Phase)
	}
	if h.Phase == structs.PhaseSucceeded {
		return ""
	}
	problem := fmt.Sprintf("%s: %s", h.Phase, h.Message)
	for step := range s.world.View().Steps(h.ID, structs.EntrySeq) {
		if step.Phase == structs.PhaseError {
			problem += "; " + step.Message
		}
	}
	return problem
}

func TestALongItemIsCutOnlyInItsStepsName(t *testing.T) {
	most := limits.ItemNameBytes.Max
	for n, cut := range map[int]string{most: "", most + 1: "..."} {
		s, item := newStory(t, plain), strings.Repeat("x", n)
		s.do(s.load(bigWorkflow("w", fmt.Sprintf(`steps: [[{name: a, template: say, withItems: [%s], arguments: {parameters: [{name: text, value: "{{item}}"}]}}]]`, item)))...)
		a := s.world.Allocations()[0]
		if name := s.nameOf(a); name != "w[0].a(0:"+item[:most]+cut+")" || a.Task.Command[1] != item {
			t.Errorf("an item of %d bytes gave the step %s and the command %q", n, name, a.Task.Command)
		}
	}
}

func TestOutputsTooLargeForACacheAreLeftOutOfIt(t *testing.T) {
	run := func(t *testing.T) (cache *structs.ConfigMap, note string) {
		s := newStory(t, plain)
		s.do(s.load(bigWorkflow("w", echoes+`, memoize: {key: k, cache: {configMap: {name: cache}}}, outputs: {parameters: [{name: p, value: `+strings.Repeat("x", 1000)+`}]}`))...)
		s.runTasks()
		if problem := s.problemOf("w"); problem != "" {
			t.Fatal(problem)
		}
		if entries := s.entries("cache"); len(entries) > 0 {
			cache = cacheOf("cache", entries)
		}
		return cache, s.world.View().Step(s.header("w").ID, structs.EntrySeq).Note
	}
	entry, _ := run(t)
	limittest.Lower(t, &limits.ConfigMapBytes, entry.Bytes())
	if cache, note := run(t); cache == nil || note != "" {
		t.Errorf("at the limit: the cache is %v, and the step says %q", cache, note)
	}
	limittest.Lower(t, &limits.ConfigMapBytes, entry.Bytes()-1)
	if cache, note := run(t); cache != nil || !strings.Contains(note, "not memoized: the entry exceeds the limit configmap-bytes") {
		t.Errorf("one above the limit: the cache is %v, and the step says %q", cache, note)
	}
}

func TestACopyOfAWorkflowMayBeAsLargeAsARequest(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", `steps: [[{name: a, template: ok, withSequence: {count: "30"}}]]`))...)
	s.runTasks()
	pack := func() (*structs.Copy, error) { return archive.Copy(s.world.View(), s.header("w"), 8) }
	copied, err := pack()
	if err != nil || len(copied.Chunks) < 2 {
		t.Fatalf("got %+v, %v", copied, err)
	}
	size := len(slices.Concat(copied.Chunks...))
	limittest.Lower(t, &limits.RequestBytes, size)
	if _, err := pack(); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	limittest.Lower(t, &limits.RequestBytes, size-1)
	if _, err := pack(); !strings.Contains(fmt.Sprint(err), "copy of the workflow exceeds the limit request-bytes") {
		t.Errorf("one above the limit: %v", err)
	}
}

func TestAWorkflowThatStoresTooMuchEndsBeforeItFillsTheServer(t *testing.T) {
	testenv.Slow(t)
	const distinct = "{{=repeat('x', 100000) + string(item)}}" // The items have no part in common that could be stored once.
	for name, item := range map[string]string{
		"in values":        `template: say, arguments: {parameters: [{name: text, value: "` + distinct + `"}]}`,
		"in raw artifacts": `inline: {` + echoes + `, inputs: {artifacts: [{name: in, path: /in, raw: {data: "` + distinct + `"}}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			limittest.Lower(t, &limits.WorkflowBytes, 1_100_000)
			loop := func(n int) string { return fmt.Sprintf("steps: [[{name: a, withSequence: {count: %d}, %s}]]", n, item) }
			if problem := runBesideAnother(t, loop(10)); problem != "" {
				t.Errorf("below the limit: %.300s", problem)
			}
			for _, items := range []int{12, limits.LoopItems.Max} {
				if problem := runBesideAnother(t, loop(items)); !strings.Contains(problem, "exceeds the limit workflow-bytes") {
					t.Errorf("with %d items: %.300q", items, problem)
				}
			}
		})
	}
}

func TestAFullStateRefusesOnlyWhatWouldAddAWorkflow(t *testing.T) {
	t.Run("of steps", func(t *testing.T) { fillState(t, &limits.StateSteps, func(u structs.Usage) int { return u.Steps }) })
	t.Run("of bytes", func(t *testing.T) { fillState(t, &limits.StateBytes, func(u structs.Usage) int { return u.Bytes }) })
}

func fillState(t *testing.T, limit *limits.Limit, used func(structs.Usage) int) {
	s := newStory(t, plain)
	submit := func(name, body string) string { return s.do(s.load(bigWorkflow(name, body))...) }
	submit("old", "container: {command: [exit, '1']}")
	s.runTasks()
	s.do(msg.CollectEvent{})
	submit("running", "steps: [[{name: first, template: wait}], [{name: then, template: ok}]]")

	limittest.Lower(t, limit, used(s.world.View().Cluster().Usage))
	if refusal := submit("last", echoes); refusal != "" {
		t.Errorf("at the limit: %s", refusal)
	}
	limit.Max = used(s.world.View().Cluster().Usage) - 1
	retry := msg.RetryEvent{WorkflowRef: structs.WorkflowRef{Namespace: sim.Namespace, Name: "old", Archived: true}}
	for _, refusal := range []string{submit("late", echoes), s.do(retry)} {
		if !strings.Contains(refusal, "exceeds the limit "+limit.Name) || !strings.Contains(refusal, string(msg.CodeOverloaded)) {
			t.Errorf("one above the limit: %q", refusal)
		}
	}

	s.do(s.end(s.allocation("first"), 0, ""))
	s.runTasks()
	if refusal := submit("late", echoes); refusal != "" {
		t.Errorf("after the others have finished: %s", refusal)
	}
}

// Each value here is within its own limit, and a few lines ask for as many as they like.
func TestManyLargeValuesDoNotAddUpToAHugePlan(t *testing.T) {
	limittest.Lower(t, &limits.ExpressionBytes, 1_000_000)
	many := func(format string) string {
		return repeated(200, func(i int) string { return fmt.Sprintf(format+",", i, filler(10_000)) })
	}
	for name, body := range map[string]string{
		"inputs":    echoes + ", inputs: {parameters: [" + many(`{name: p%d, value: "%s"}`) + "]}",
		"outputs":   "steps: [[{name: a, template: ok}]], outputs: {parameters: [" + many(`{name: p%d, valueFrom: {parameter: "%s"}}`) + "]}",
		"artifacts": "suspend: {duration: '0'}, inputs: {artifacts: [" + many(`{name: a%d, raw: {data: "%s"}}`) + "]}",
		"headers":   "http: {url: 'http://127.0.0.1/200', headers: [" + many(`{name: h%d, value: "%s"}`) + "]}",
	} {
		if problem := runBesideAnother(t, body); !strings.Contains(problem, "for one step exceeds the limit expression-bytes") {
			t.Errorf("%s: %.300q", name, problem)
		}
	}
}
