package manifest_test

import (
	"errors"
	"testing"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
)

// oneTemplate is a library that holds the WorkflowTemplate "stored".
type oneTemplate struct{ spec *spec.WorkflowSpec }

func (o oneTemplate) Template(cluster bool, name string) (found *spec.WorkflowSpec, err error) {
	if name == "damaged" {
		err = errors.New("it is cut short")
	} else if name == "stored" && !cluster {
		found = o.spec
	}
	return found, err
}

func (oneTemplate) Names(cluster bool) []string {
	if cluster {
		return nil
	}
	return []string{"stored"}
}

func TestReferencesAreCheckedAgainstTheLibrary(t *testing.T) {
	stored := load(`kind: WorkflowTemplate
metadata: {name: stored}
spec:
  entrypoint: a
  arguments: {parameters: [{name: p}]}
  templates:
    - name: a
      inputs: {parameters: [{name: p}], artifacts: [{name: f, path: /f, raw: {data: x}}]}
      container: {command: [ls]}`, run)
	wantFaults(t, stored.Faults)
	const text = `metadata: {name: calls}
spec:
  entrypoint: a
  templates:
    - name: a
      steps:
        - - {name: a, templateRef: {name: stored, template: a}, arguments: {parameters: [{name: p, value: x}]}}
          - {name: b, templateRef: {name: stored, template: a}}
          - {name: c, templateRef: {name: stored, template: nothing}}
          - {name: d, templateRef: {name: storde, template: a}}
          - {name: e, templateRef: {name: damaged, template: a}}
---
metadata: {name: whole}
spec: {workflowTemplateRef: {name: stored}, arguments: {parameters: [{name: p, value: x}]}}
---
metadata: {name: lacking}
spec: {workflowTemplateRef: {name: stored}}`
	wantFaults(t, load(text, run).Faults)
	wantFaults(t, load(text, manifest.Options{Purpose: manifest.Run, Library: oneTemplate{&stored.WorkflowTemplates[0].Spec}}).Faults,
		`f:8:13: the template "a" needs the parameter "p": add it to arguments`,
		`f:9:61: there is no template named "nothing"`,
		`f:10:43: there is no WorkflowTemplate named "storde"; did you mean "stored"?`,
		`f:11:43: reading the WorkflowTemplate "damaged": it is cut short`,
		`f:17:8: "stored" leaves the parameter "p" without a value: set it in arguments`,
	)
}

func TestAWorkflowMayCountOnTheOperatorsDefaults(t *testing.T) {
	const text = `metadata: {name: a}
spec:
  entrypoint: a
  templates:
    - {name: a, container: {args: ["{{workflow.parameters.site}}"], volumeMounts: [{name: cache, mountPath: /c}]}}`
	if faults := load(text, run).Errors(); len(faults) != 3 {
		t.Errorf("without defaults it lacks an image, a parameter and a volume, but got %v", faults)
	}
	defaults := &spec.WorkflowSpec{TemplateDefaults: &spec.Template{Container: &spec.Container{Image: "alpine"}}}
	defaults.Volumes = []spec.Volume{{Name: "cache"}}
	defaults.SetParameter("site", "north")
	wantFaults(t, load(text, manifest.Options{Purpose: manifest.Run, Defaults: defaults}).Faults)
}
