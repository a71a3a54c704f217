package preview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/spec/manifest"
)

const say = `{name: say, inputs: {parameters: [{name: x, default: none}]}, container: {command: [echo, "{{inputs.parameters.x}}"]}}`

func passing(value string) string {
	return fmt.Sprintf("template: say, arguments: {parameters: [{name: x, value: %q}]}", value)
}

func drawn(t *testing.T, templates ...string) string {
	t.Helper()
	text := `{apiVersion: v1, kind: ConfigMap, metadata: {name: m, labels: {workflows.argoproj.io/configmap-type: Parameter}}, data: {k: stored}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: unlabelled}, data: {k: stored}}
---
{metadata: {name: w}, spec: {entrypoint: main, arguments: {parameters: [{name: twice, value: "{{workflow.parameters.n}}{{workflow.parameters.n}}"}, {name: n, value: 2}]},
  templates: [` + strings.Join(append(templates, say), ", ") + "]}}"
	bundle := manifest.Load([]manifest.Source{{Name: "w.yaml", Data: []byte(text)}}, manifest.Options{})
	if faults := bundle.Errors(); len(faults) > 0 {
		t.Fatal(faults)
	}
	w, err := Of(bundle.Workflows[0], bundle, "default", 3)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(w.Lines(render.Style{}), "\n") + "\n"
}

func TestWhatAStepShows(t *testing.T) {
	const later = "{{steps.first.outputs.result}}"
	for step, wants := range map[string][]string{
		passing("{{workflow.parameters.twice}} {{workflow.name}}"):                 {"echo '22 w'"},
		passing("{{=asInt(workflow.parameters.n) + 1}} " + later):                  {"echo '3 " + later + "'"},
		passing("{{=sprig.upper(steps.first.outputs.result) ?? 'x'}} {{.Other}}"):  {"{{=sprig.upper(steps.first.outputs.result) ?? 'x'}} {{.Other}}"},
		passing("{{=asInt(workflow.name)}}"):                                       {"problem: failed to evaluate"},
		passing("{{item.a}}") + `, withItems: [{a: "{{workflow.name}}"}, {a: 2}]`:  {"loop of 2 items", "echo w\n", "it(1:a:2)"},
		passing("{{item}}") + `, withSequence: {start: 9, end: 0, format: "%02d"}`: {"loop of 10 items, not shown: 7 more", "echo 07"},
		passing("{{item}}") + `, withParam: "` + later + `"`:                       {"loop over " + later, "echo '{{item}}'"},
		`template: say, withParam: "[1, 2]", when: "{{item}} > 1"`:                 {"skipped since not 1 > 1", "runs since 2 > 1"},
		`template: say, when: "` + later + ` == {{workflow.parameters.n}}"`:        {"if " + later + " == 2"},
		`template: main`:             {"main (steps), not shown: recursion"},
		`template: "` + later + `"`:  {"its template is not known yet"},
		`template: say, onExit: say`: {"↳ exit  say"},
		`withItems: [a], inline: {container: {command: [echo, "{{item}}"], env: [{name: I, value: "{{item}} b"}]}}`: {"$ I='a b' echo a\n"},
		`template: say, arguments: {parameters: [{name: x, valueFrom: {configMapKeyRef: {name: m, key: k}}}]}`:      {"echo stored"},
		`template: say, arguments: {parameters: [{name: x, valueFrom: {configMapKeyRef: {name: m, key: z}}}]}`:      {"echo '{{x}}'\n     problem: key \"z\" not found in ConfigMap m"},

		`template: say, arguments: {parameters: [{name: x, valueFrom: {configMapKeyRef: {name: unlabelled, key: k}}}]}`:      {"problem: ConfigMap unlabelled needs the label"},
		`template: say, arguments: {parameters: [{name: x, valueFrom: {configMapKeyRef: {name: m, key: "` + later + `"}}}]}`: {"echo '{{the key " + later + " of the ConfigMap m}}'"},
		passing("{{item}}") + `, withSequence: {count: "` + later + `"}`:                                                     {"loop over the sequence of count " + later},
		passing("{{item}}") + `, withItems: ["a ` + later + `"], when: "{{item}} == b"`:                                      {"it(0:a " + later + ")", "if a " + later + " == b"},
	} {
		got := drawn(t, `{name: main, steps: [[{name: first, template: say}], [{name: it, `+step+`}]]}`)
		for _, want := range wants {
			if !strings.Contains(got, want) || strings.Contains(got, "problem") != strings.Contains(want, "problem") {
				t.Errorf("for %s, want %q in:\n%s", step, want, got)
			}
		}
	}
}

func TestWhatARunAcceptsIsNoProblem(t *testing.T) {
	const fails, never, later = "{{=asInt(workflow.name)}}", `, when: "{{workflow.name}} != w"`, "{{steps.first.outputs.result}}"
	const byKey = `{name: by-key, inputs: {parameters: [{name: x}, {name: v, valueFrom: {configMapKeyRef: {name: m, key: "{{inputs.parameters.x}}"}}}]}, suspend: {}}`
	for step, want := range map[string]string{
		`template: say, withParam: "[]", when: "` + fails + ` > 1"`:         "loop of 0 items",
		`template: say, withParam: "` + fails + `"` + never:                 "skipped since",
		`template: say, withParam: "{{workflow.name}}"` + never:             "skipped since",
		`template: say, withItems: ["` + fails + `"]` + never:               "skipped since",
		`template: say, withSequence: {count: "{{workflow.name}}"}` + never: "skipped since",
		`template: "{{workflow.name}}"` + never:                             "skipped since",
		passing("{{item.k}}") + `, withItems: [{"` + later + `": 1}]`:       "echo '{{item.k}}'",

		`template: by-key, withParam: "` + later + `", arguments: {parameters: [{name: x, value: "{{item}}"}]}`: "v = {{the key {{item}} of the ConfigMap m}}",
	} {
		got := drawn(t, `{name: main, steps: [[{name: first, template: say}], [{name: it, `+step+`}]]}`, byKey)
		if !strings.Contains(got, want) || strings.Contains(got, "problem") {
			t.Errorf("for %s, want %q and no problem in:\n%s", step, want, got)
		}
	}
}

func TestWhatARunRefusesInALoopIsOneProblem(t *testing.T) {
	for step, want := range map[string]string{
		`withParam: "{{=asInt(workflow.name)}}"`:                        "failed to evaluate",
		`withParam: "{{workflow.name}}"`:                                "is not a JSON list",
		`withSequence: {count: "{{=asInt(workflow.name)}}"}`:            "failed to evaluate",
		`withItems: ["{{=asInt(workflow.name)}}"]`:                      "failed to evaluate",
		`withItems: [1], when: "{{=asInt(workflow.name)}} == {{item}}"`: "failed to evaluate",
	} {
		got := drawn(t, `{name: main, steps: [[{name: it, template: say, `+step+`}]]}`)
		if !strings.Contains(got, want) || strings.Count(got, "problem") != 1 {
			t.Errorf("for %s, want the one problem %q in:\n%s", step, want, got)
		}
	}
}

// The callee must neither compute with a partial value, nor evaluate the caller's expression in its own scope.
func TestAPartialValueIsOnlyCopied(t *testing.T) {
	const argument = "{{=asInt(inputs.parameters.x) + asInt(steps.first.outputs.result)}}"
	got := drawn(t, `{name: main, inputs: {parameters: [{name: x, value: 1}]},
		steps: [[{name: first, template: say}], [{name: it, template: use, arguments: {parameters: [{name: x, value: "`+argument+`"}]}}]]}`,
		`{name: use, inputs: {parameters: [{name: x}]}, container: {command: [echo, "{{inputs.parameters.x}}", "{{=len(inputs.parameters.x)}}"]}}`)
	if want := "$ echo '" + argument + "' '{{=len(inputs.parameters.x)}}'\n"; !strings.HasSuffix(got, want) {
		t.Errorf("want %q at the end of:\n%s", want, got)
	}
}

func TestContainersAreListedAsTheyStart(t *testing.T) {
	got := drawn(t, `{name: main, sidecars: [{name: side, command: [c]}], initContainers: [{name: init, command: [a]}], script: {name: main, command: [b], source: text}}`)
	if want := "w  main (script)\n  [init] $ a\n  $ b <script>\n      text\n  [side] $ c\n"; got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestADAGListsWhatLeadsToItsTarget(t *testing.T) {
	got := drawn(t, `{name: main, dag: {target: b, tasks: [{name: b, template: say, depends: a.Failed}, {name: a, template: say}, {name: c, template: say}]}}`)
	want := "w  main (dag)\n├─ a  say (container)\n│    $ echo none\n└─ b  say (container), after a.Failed\n     $ echo none\n"
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestParametersThatNeverEndAreAProblem(t *testing.T) {
	got := drawn(t, `{name: main, inputs: {parameters: [{name: a, default: "{{inputs.parameters.b}}"}, {name: b, default: "{{inputs.parameters.a}}{{inputs.parameters.a}}"}]}, suspend: {}}`)
	if !strings.Contains(got, "parameters refer to each other without end") {
		t.Errorf("got %.500s", got)
	}
}

func TestNestingIsBounded(t *testing.T) {
	templates := []string{`{name: main, steps: [[{name: a, template: t0}]]}`, `{name: t40, suspend: {}}`}
	for i := range 40 {
		templates = append(templates, fmt.Sprintf(`{name: t%d, steps: [[{name: a, template: t%d, withItems: [1, 2]}]]}`, i, i+1))
	}
	if got := drawn(t, templates...); !strings.Contains(got, "a preview ends at 5000 steps") {
		t.Errorf("it drew %d bytes and was not cut", len(got))
	}
}

func TestLargeValuesAreBounded(t *testing.T) {
	testenv.Slow(t)
	const x, level = "{{inputs.parameters.x}}", `{name: t%d, inputs: {parameters: [{name: x, default: %s}]},
		steps: [[{name: a, template: t%d, withItems: [1, 2], arguments: {parameters: [{name: x, value: "%s{{item}}"}]}}]]}`
	templates := []string{`{name: main, steps: [[{name: a, template: t0}]]}`, `{name: t7, inputs: {parameters: [{name: x}]}, suspend: {}}`}
	templates = append(templates, fmt.Sprintf(level, 0, strings.Repeat("a", 1<<10), 1, strings.Repeat(x, 1<<10)))
	for i := 1; i < 7; i++ {
		templates = append(templates, fmt.Sprintf(level, i, "a", i+1, x))
	}
	if got := drawn(t, templates...); !strings.Contains(got, "a preview ends at 64 MiB of values") {
		t.Errorf("it drew %d bytes and was not cut", len(got))
	}
}
