package manifest_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
)

func load(text string, o manifest.Options) *manifest.Bundle {
	return manifest.Load([]manifest.Source{{Name: "f", Data: []byte(text)}}, o)
}

func wantFaults(t *testing.T, got []manifest.Fault, want ...string) {
	t.Helper()
	var lines []string
	for _, f := range got {
		lines = append(lines, f.String())
	}
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Errorf("faults (-want +got):\n%s", diff)
	}
}

var run = manifest.Options{Purpose: manifest.Run}

func TestValidFilesHaveNoFalseAlarms(t *testing.T) {
	wantFaults(t, load(readFile(t, "testdata/valid/language.yaml"), run).Faults)
	wantFaults(t, load(readFile(t, "testdata/valid/objects.yaml"), manifest.Options{}).Errors())
}

func TestObjectsSurviveJSON(t *testing.T) {
	text := readFile(t, "testdata/valid/language.yaml") + "---\n" + readFile(t, "testdata/valid/objects.yaml")
	loaded := load(text, manifest.Options{})
	stored, err := json.Marshal(loaded)
	if err != nil {
		t.Fatal(err)
	}
	var restored manifest.Bundle
	if err := json.Unmarshal(stored, &restored); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(loaded, &restored); diff != "" {
		t.Errorf("through encoding/json (-loaded +restored):\n%s", diff)
	}

	echoed, err := json.Marshal(loaded.Workflows[0])
	if err != nil {
		t.Fatal(err)
	}
	again := load(string(echoed), run)
	wantFaults(t, again.Faults)
	if diff := cmp.Diff(loaded.Workflows, again.Workflows); diff != "" {
		t.Errorf("loading the echo (-first +second):\n%s", diff)
	}
}

const small = `metadata: {generateName: small-}
spec:
  entrypoint: a
  arguments:
    parameters:
      - name: who
      - {name: size, value: "{{workflow.nope}}", enum: [s]}
  templates:
    - {name: a, container: {command: [echo, "{{workflow.parameters.extra}}"]}}
    - {name: b, container: {command: [echo]}}
`

func TestOverridesComeBeforeValidation(t *testing.T) {
	o := manifest.Options{
		Purpose:    manifest.Run,
		Parameters: []manifest.Parameter{{Name: "who"}, {Name: "size", Value: "xl"}, {Name: "extra", Value: "1"}},
		Entrypoint: "b", Name: "named", Labels: map[string]string{"team": "data"}, FailFastStrategy: "Stop",
	}
	b := load(small, o)
	wantFaults(t, b.Faults)
	w := b.Workflows[0]
	if diff := cmp.Diff(spec.ObjectMeta{Name: "named", Labels: o.Labels}, w.Metadata); diff != "" {
		t.Error(diff)
	}
	if w.Kind != "Workflow" || w.Spec.Entrypoint != "b" || w.Spec.FailFastStrategy != spec.FailFastStop || *w.Spec.Arguments.Parameters[1].Value != "xl" {
		t.Errorf("got %+v", w)
	}

	o.Parameters = append(o.Parameters, manifest.Parameter{Name: "a b"})
	o.Entrypoint, o.Labels, o.FailFastStrategy = "missing", map[string]string{"team": "-"}, "Halt"
	wantFaults(t, load(small, o).Faults,
		`f:1:1: "-" is not a valid label value: use letters, digits, '-', '_' and '.', with a letter or digit at both ends`,
		`f:2:1: the fail-fast strategy must be Wait, Stop or Terminate, not "Halt"`,
		`f:3:15: there is no template named "missing"`,
		`f:4:3: warning: the parameter "a b" is set, but the workflow neither declares nor uses it`,
		`f:5:5: "a b" is not a valid parameter name: use letters, digits, '-' and '_'`,
	)
}

func TestAFieldIsReportedOnceWhateverThePurpose(t *testing.T) {
	const text = `metadata: {name: foreign}
spec:
  entrypoint: a
  dnsConfig: {searches: [a]}
  dnsPolicy: Default
  templates:
    - name: a
      volumes: [{name: v, nfs: {path: /}}]
      podSpecPatch: '{"hostPID": true, "containers": [{"name": "main", "resources": {"limits": {"cpu": {{workflow.name}}}}}]}'
      container: {image: alpine, tty: true, command: [ls]}
    - name: b
      volumes: [{name: v, nfs: {path: /}}]
      container: {image: alpine, tty: true, command: [ls]}
`
	for _, purpose := range []manifest.Purpose{manifest.Lint, manifest.Run} {
		wantFaults(t, load(text, manifest.Options{Purpose: purpose}).Faults,
			"f:4:3: warning: dnsConfig and dnsPolicy are ignored: a task's network is up to its driver",
			"f:8:27: Weir does not run nfs: Weir has no storage plugins; mount it on the node and use hostPath",
			"f:9:7: Weir does not run hostPID in podSpecPatch: a patch can set only env, resources, placement, hostNetwork and terminationGracePeriodSeconds",
			"f:10:34: warning: tty is ignored: tasks have no input and no terminal",
		)
	}
}

func TestReferencesResolveAcrossSources(t *testing.T) {
	user := manifest.Source{Name: "user", Data: []byte("metadata: {name: u}\nspec: {workflowTemplateRef: {name: lib}}")}
	library := manifest.Source{Name: "library", Data: []byte(
		"kind: WorkflowTemplate\nmetadata: {name: lib}\nspec: {entrypoint: a, templates: [{name: a, suspend: {}}]}")}
	wantFaults(t, manifest.Load([]manifest.Source{user, library}, manifest.Options{}).Errors())
	wantFaults(t, manifest.Load([]manifest.Source{user}, manifest.Options{}).Errors(),
		`user:2:36: no WorkflowTemplate named "lib" is among the files given`)
}

func TestExportedList(t *testing.T) {
	b := load(`apiVersion: v1
kind: List
items:
  - kind: Workflow
    metadata:
      name: done
      uid: 4c7e
      creationTimestamp: 2026-01-02T03:04:05Z
      managedFields: [{manager: argo, fieldsV1: {"f:spec": {}}}]
    spec:
      entrypoint: a
      arguments: {}
      templates: [{name: a, inputs: {}, metadata: {}, container: {name: "", image: alpine, command: [ls], resources: {}}}]
    status: {phase: Succeeded, startedAt: null}
metadata: {resourceVersion: ""}
`, run)
	wantFaults(t, b.Faults,
		"f:7:7: warning: uid, creationTimestamp and managedFields are ignored: such metadata belongs to the cluster that the object came from",
		"f:14:5: warning: status is ignored: it describes the object where it came from",
	)
	if diff := cmp.Diff(spec.ObjectMeta{Name: "done"}, b.Workflows[0].Metadata); diff != "" {
		t.Error(diff)
	}
}

func TestTagInScriptHasItsOwnPosition(t *testing.T) {
	wantFaults(t, load(`metadata: {name: s}
spec:
  entrypoint: a
  templates:
    - name: a
      script:
        command: [sh]
        source: |

          echo é
            echo é {{pod.id}} é
`, run).Faults, `f:11:20: cannot resolve {{pod.id}}: pod has no "id"`)
}

func TestSyntaxErrorInPatchHasItsOwnPosition(t *testing.T) {
	wantFaults(t, load(`metadata: {name: s}
spec:
  entrypoint: a
  templates: [{name: a, container: {command: [ls]}}]
  podSpecPatch: |
    nodeName: a
    nodeSelector: {port: :80}
`, run).Faults, `f:7:26: in podSpecPatch: invalid YAML: inside brackets, a value that starts with ":" needs quotes`)
}

func TestOnlyTheFirstOfTwoBodiesIsChecked(t *testing.T) {
	wantFaults(t, load(`metadata: {name: s}
spec:
  entrypoint: a
  templates: [{name: a, container: {command: [ls]}, script: {source: x}}]
`, run).Faults, `f:4:53: the template "a" has both container and script, but may have only one body`)
}

func TestEmptyFile(t *testing.T) {
	wantFaults(t, load("# nothing\n---\n", run).Faults, "f:1:1: warning: the file is empty")
}

func TestParsePodPatch(t *testing.T) {
	patch, err := manifest.ParsePodPatch(`
nodeSelector: {disk: ssd}
tolerations: [{key: gpu}]
containers:
  - {name: wait, env: [{name: B, value: b}]}
  - {name: main, env: [{name: A, value: 1}], resources: {limits: {cpu: 2}}}`)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]spec.EnvVar{{Name: "A", Value: "1"}}, patch.Containers[len(patch.Containers)-1].Env); diff != "" || *patch.NodeSelector["disk"] != "ssd" {
		t.Errorf("got %+v\n%s", patch, diff)
	}
	if patch, err := manifest.ParsePodPatch(" "); err != nil || patch.Containers != nil {
		t.Errorf("a blank patch gave %+v, %v", patch, err)
	}
	for text, want := range map[string]string{
		`{"hostPID": true}`: "does not run hostPID",
		`{"containers": [{"name": "main", "image": "x"}]}`: "does not run image",
		`{"containers": [{"env": []}]}`:                    "needs a name",
		`{"containers": [`:                                 "invalid YAML",
		"nodeName: 'a'\n\t\n":                              "line 2, column 1: invalid YAML: this blank line holds a tab",
		`[1]`:                                              "must be an object",
		`containers: [{name: main, env: [{name: A, valueFrom: {fileKeyRef: {key: s}}}]}]`: "does not run fileKeyRef",
	} {
		if _, err := manifest.ParsePodPatch(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// FuzzLoad holds Load to its promises on any input: it returns, and each fault has a position.
func FuzzLoad(f *testing.F) {
	files, _ := filepath.Glob("testdata/*/*.yaml")
	for _, file := range files {
		for document := range strings.SplitSeq(readFile(f, file), "\n---\n") {
			f.Add(document)
		}
	}
	f.Add(`{"metadata": {"name": "j"}, "spec": {"templates": [null, {"steps": [null, [null]]}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		b := load(text, manifest.Options{})
		for _, fault := range b.Faults {
			if fault.Line < 1 || fault.Column < 1 || fault.Message == "" {
				t.Errorf("malformed fault %+v", fault)
			}
		}
		if _, err := json.Marshal(b); err != nil && len(b.Errors()) == 0 {
			t.Errorf("a valid file cannot be stored: %v", err)
		}
	})
}

const largeHead = `metadata: {name: large}
spec:
  entrypoint: main
  templates:
    - {name: say, inputs: {parameters: [{name: text}]}, container: {command: [echo]}}
    - name: main
      dag:
        tasks:
          - name: t0
            template: say
            arguments: {parameters: [{name: text, value: first}]}
`

// dagYAML is a chain in which each task reads the result of an ancestor halfway back.
func dagYAML(tasks int, template string) string {
	var b strings.Builder
	b.WriteString(largeHead)
	for i := 1; i < tasks; i++ {
		fmt.Fprintf(&b, `          - name: t%d
            template: %s
            depends: t%d
            arguments: {parameters: [{name: text, value: "{{tasks.t%d.outputs.result}}"}]}
`, i, template, i-1, i/2)
	}
	return b.String()
}

func itemsYAML(items int) string {
	var b strings.Builder
	b.WriteString(largeHead + "            withItems:\n")
	for i := range items {
		fmt.Fprintf(&b, "              - {index: %d, name: item-%[1]d}\n", i)
	}
	return b.String()
}

func BenchmarkLoad(b *testing.B) {
	for _, size := range []int{1, 5000, 20000} {
		for _, shape := range []struct{ name, yaml string }{{"dag", dagYAML(size, "say")}, {"items", itemsYAML(size)}} {
			asJSON, err := json.Marshal(load(shape.yaml, run).Workflows[0])
			if err != nil {
				b.Fatal(err)
			}
			for _, format := range []struct{ name, text string }{{"yaml", shape.yaml}, {"json", string(asJSON)}} {
				b.Run(fmt.Sprintf("%s/%s/%d", shape.name, format.name, size), func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						if faults := load(format.text, run).Faults; len(faults) > 0 {
							b.Fatal(faults[0])
						}
					}
				})
			}
		}
	}
}

func TestAnOverrideThatNothingReadsGetsAWarning(t *testing.T) {
	const text = `metadata: {name: w}
spec:
  entrypoint: a
  arguments: {parameters: [{name: name, value: x}]}
  hooks: {up: {template: b, expression: workflow.parameters.bare == "x"}}
  templates:
    - {name: a, inputs: {parameters: [{name: input, value: x}]}, container: {command: [echo, "{{workflow.parameters.used}}"]}}
    - {name: b, container: {command: [echo]}}
`
	o := manifest.Options{Parameters: []manifest.Parameter{{Name: "name"}, {Name: "input"}, {Name: "used"}, {Name: "bare"}, {Name: "namr"}}}
	about := func(b *manifest.Bundle) []manifest.Fault {
		return slices.DeleteFunc(b.Faults, func(f manifest.Fault) bool { return strings.Contains(f.Message, "cannot run") })
	}
	b := load(text, o)
	wantFaults(t, about(b), `f:4:3: warning: the parameter "namr" is set, but the workflow neither declares nor uses it; did you mean "name"?`)
	if got := b.Workflows[0].Spec.Arguments.Parameters; len(got) != len(o.Parameters) {
		t.Errorf("the parameters are %+v", got)
	}
	wantFaults(t, about(load(strings.Replace(text, ".used", ".json", 1), o)))
}

func TestAnImageNeedsNoCommand(t *testing.T) {
	for _, body := range []string{"container: {image: alpine, args: [x]}", "script: {image: python, source: pass}"} {
		wantFaults(t, load("metadata: {name: w}\nspec: {entrypoint: a, templates: [{name: a, "+body+"}]}", run).Faults)
	}
}

func TestABackoffsDurationMayComeFromTheDefaults(t *testing.T) {
	const text = `metadata: {name: w}
spec:
  entrypoint: a
  templates: [{name: a, container: {command: [echo]}, retryStrategy: {backoff: {factor: 2}}}]
`
	wantFaults(t, load(text+"  templateDefaults: {retryStrategy: {backoff: {duration: 1s}}}", run).Faults)
	if faults := load(text, run).Errors(); len(faults) != 1 || !strings.Contains(faults[0].Message, "backoff needs the field duration") {
		t.Errorf("without defaults: %v", faults)
	}
}
