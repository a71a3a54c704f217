package scheduler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

const sharedItems = 40

// sharedText does not repeat itself, so that no part of it is found at the wrong place.
var sharedText = repeated(5000, func(i int) string { return fmt.Sprintf("line-%d.", i) })

// loopOver is a file whose loop runs the task with each item as i, and with the value as m.
// The word SHARED stands for sharedText, which is also a parameter, and an entry of a ConfigMap and of a Secret.
func loopOver(value, task string) string {
	return strings.ReplaceAll(fmt.Sprintf(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {k: "c SHARED"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: "s SHARED"}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: w}
spec:
  entrypoint: main
  parallelism: 1
  arguments: {parameters: [{name: m, value: "p SHARED"}]}
  volumes: [{name: c, configMap: {name: c}}]
  templates:
  - name: main
    steps: [[{name: a, template: t, withSequence: {count: "%d"}, arguments: {parameters: [{name: i, value: "{{item}}"}, {name: m, value: "%s"}]}}]]
  - {name: t, %s}
`, sharedItems, value, task), "SHARED", sharedText)
}

const takesItem = "inputs: {parameters: [{name: i}, {name: m}]}, "

// runLoop runs a file's loop, and returns the tasks as a node gets them, and the bytes of all plans but the submission's.
func runLoop(t *testing.T, file string) (s *story, tasks []*structs.Task, written int) {
	s = newStory(t, plain)
	s.do(s.load(file)...)
	s.world.AfterPlan = func(plan *structs.Plan) error {
		entry, err := fsm.EncodePlan(plan, nil)
		written += len(entry)
		return err
	}
	for open := s.world.Allocations(); len(open) > 0; open = s.world.Allocations() {
		tasks = append(tasks, open[0].Task)
		s.do(s.end(open[0], 0, ""))
	}
	if len(tasks) != sharedItems {
		t.Fatalf("%d tasks ran", len(tasks))
	}
	return s, tasks, written
}

func TestATextThatTasksShareIsWrittenOnce(t *testing.T) {
	script := func(task *structs.Task) string { return task.Script }
	lastVariable := func(task *structs.Task) string { return task.Env[len(task.Env)-1] }
	for name, c := range map[string]struct {
		value, task string
		text        func(*structs.Task) string
		// want has # for the item.
		want string
	}{
		"a parameter in a script": {
			"", takesItem + `script: {command: [sh], source: "{{workflow.parameters.m}}|{{inputs.parameters.i}}|{{workflow.parameters.m}}"}`, script, "p SHARED|#|p SHARED",
		},
		"a long script": {"", takesItem + `script: {command: [sh], source: "{{inputs.parameters.i}} SHARED"}`, script, "# SHARED"},
		"a part of each item's input": {
			"{{item}}<{{workflow.parameters.m}}>", takesItem + `container: {command: [echo], args: ["{{inputs.parameters.m}}"]}`,
			func(task *structs.Task) string { return task.Args[0] }, "#<p SHARED>",
		},
		"an expression's result": {
			"", takesItem + `container: {command: [env], env: [{name: V, value: "{{=toJson(workflow.parameters.m)}}{{inputs.parameters.i}}"}]}`, lastVariable, `V="p SHARED"#`,
		},
		"a variable from a ConfigMap": {"", takesItem + `container: {command: [env], envFrom: [{configMapRef: {name: c}}]}`, lastVariable, "k=c SHARED"},
		"a variable from a Secret":    {"", takesItem + `container: {command: [env], envFrom: [{secretRef: {name: s}}]}`, lastVariable, "k=s SHARED"},
		"a Secret to mask": {
			"", takesItem + `container: {command: [env], envFrom: [{secretRef: {name: s}}]}`, func(task *structs.Task) string { return task.Secrets[0] }, "s SHARED",
		},
		"a sidecar's file": {
			"", takesItem + `container: {command: [env]}, sidecars: [{name: s, command: [cat], volumeMounts: [{name: c, mountPath: /c}]}]`,
			func(task *structs.Task) string { return task.Containers[0].Task.Mounts[0].Files[0].Data }, "c SHARED",
		},
		"a raw artifact": {
			"", `inputs: {parameters: [{name: i}], artifacts: [{name: a, path: /a, raw: {data: "{{inputs.parameters.i}}:{{workflow.parameters.m}}"}}]}, container: {command: [cat]}`,
			func(task *structs.Task) string { return task.Inputs[0].Parts[0].Raw.Data }, "#:p SHARED",
		},
		"a request's body": {
			"", takesItem + `http: {url: "http://127.0.0.1/200", method: POST, body: "{{workflow.parameters.m}}{{inputs.parameters.i}}"}`,
			func(task *structs.Task) string { return string(task.Request.Body) }, "p SHARED#",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, tasks, written := runLoop(t, loopOver(c.value, c.task))
			for i, task := range tasks {
				want := strings.NewReplacer("#", fmt.Sprint(i), "SHARED", sharedText).Replace(c.want)
				if got := c.text(task); got != want {
					t.Fatalf("item %d has %d bytes, %.40q, and should have %d, %.40q", i, len(got), got, len(want), want)
				}
			}
			if most := 2*len(sharedText) + sharedItems*4000; written > most {
				t.Errorf("%d tasks took %d bytes, and should take at most %d", len(tasks), written, most)
			}
		})
	}
}

func TestNeitherASecretNorOneTasksOwnTextStaysWithTheWorkflow(t *testing.T) {
	s, _, _ := runLoop(t, loopOver("", takesItem+`container: {command: [echo, "$(S)", "{{=inputs.parameters.i + upper(workflow.parameters.m)}}"],
    env: [{name: S, valueFrom: {secretKeyRef: {name: s, key: k}}}], envFrom: [{secretRef: {name: s}}]}`))
	for value := range state.All[*structs.LargeValue](s.world.View().Reader) {
		if value.Rest != "p "+sharedText {
			t.Errorf("the workflow keeps %.40q", value.Rest)
		}
	}
	if n := count[*structs.SecretText](s.world); n > 0 {
		t.Errorf("%d texts of Secrets have outlasted their tasks", n)
	}
}

func TestAPlacedTaskKeepsTheValueOfASecretThatChanges(t *testing.T) {
	s := newStory(t, plain)
	s.do(s.load(loopOver("", takesItem+`container: {command: [env], envFrom: [{secretRef: {name: s}}]}`))...)
	s.do(s.load(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: "new ` + sharedText + `"}}`)...)
	for _, want := range []string{"k=s ", "k=new "} {
		a := s.world.Allocations()[0]
		if got := a.Task.Env[len(a.Task.Env)-1]; got != want+sharedText || count[*structs.SecretText](s.world) != 1 {
			t.Errorf("the task has %.20q, and %d texts are stored", got, count[*structs.SecretText](s.world))
		}
		s.do(s.end(a, 0, ""))
	}
}
