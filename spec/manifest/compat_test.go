package manifest_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/spec/manifest"
)

func TestCompatJudgesEachFile(t *testing.T) {
	files := manifest.Compat([]manifest.Source{
		{Name: "plain", Data: []byte("kind: WorkflowTemplate\nmetadata: {name: lib}\nspec: {templates: [{name: a, container: {image: a}}]}")},
		{Name: "near", Data: []byte(`metadata: {name: near}
spec:
  entrypoint: a
  podGC: {strategy: OnPodSuccess}
  volumes: [{name: v, hostPath: {path: /a}}]
  templates: [{name: a, steps: [[{name: a, withItems: [], templateRef: {name: lib, template: a}}]]}]`)},
		{Name: "far", Data: []byte(`metadata: {name: far}
spec:
  entrypoint: a
  templates:
    - {name: a, resource: {action: get}}
---
kind: WorkflowEventBinding`)},
		{Name: "wrong", Data: []byte("metadata: {name: wrong}\nspec: {workflowTemplateRef: {name: gone}}")},
	})
	var got []string
	for _, file := range files {
		got = append(got, fmt.Sprint(file.File, " ", file.Verdict))
		for _, f := range file.Findings {
			got = append(got, fmt.Sprintf("%d:%d %s %s", f.Line, f.Column, f.Verdict, f.Field))
			if f.Reason == "" {
				t.Errorf("%+v has no reason", f)
			}
		}
	}
	want := []string{
		"plain as-is",
		"near differs", "4:3 ignored podGC", "5:23 differs hostPath", "6:44 differs an empty withItems",
		"far refused", "5:17 refused resource", "7:7 refused the kind WorkflowEventBinding",
		"wrong invalid", "2:36 invalid ",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if asIs := files[1].AsIs; !slices.Contains(asIs, "templateRef") || slices.Contains(asIs, "hostPath") {
		t.Errorf("these run as they are: %v", asIs)
	}
}

func TestAPatchMayNameAnyContainerButArgosOwn(t *testing.T) {
	const text = `metadata: {name: w}
spec:
  entrypoint: a
  podSpecPatch: '{"containers": [{"name": "side"}, {"name": "wait"}], "initContainers": [{"name": "first", "image": "a"}]}'
  templates: [{name: a, container: {image: a}}]`
	wantFaults(t, load(text, run).Faults,
		"f:4:3: Weir does not run image in podSpecPatch: a patch can set only env, resources, placement, hostNetwork and terminationGracePeriodSeconds",
		"f:4:3: warning: the container wait in podSpecPatch is ignored: a task has none of Argo's own containers",
	)
}
