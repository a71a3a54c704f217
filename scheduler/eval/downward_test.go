package eval_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/structs"
)

func TestResourcesInTheEnvironment(t *testing.T) {
	node := &structs.Node{ID: "n", Capacity: structs.Resources{"cpu": 8000, "memory": 1 << 30}}
	c, step := firstPod(t, workflow("1Mi", `
templates:
- name: main
  podSpecPatch: "containers: [{name: main, resources: {limits: {cpu: 1500m}}}]"
  sidecars: [{name: side, command: [ls], resources: {requests: {memory: 1M}}}]
  container:
    command: [ls]
    resources: {limits: {cpu: 1}}
    env:
    - {name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: "0"}}}
    - {name: LIMIT_AS_REQUEST, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}
    - {name: NO_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "<p>"}}}
    - {name: NO_REQUEST, valueFrom: {resourceFieldRef: {resource: requests.memory}}}
    - {name: SIDE, valueFrom: {resourceFieldRef: {containerName: side, resource: requests.memory}}}`), node)
	placed := *step
	placed.Node = node.ID
	got, err := c.Task(&placed, nil)
	if err != nil {
		t.Fatal(err)
	}
	own := slices.DeleteFunc(got.Env, func(v string) bool { return strings.HasPrefix(v, "ARGO_") || strings.HasPrefix(v, "WEIR_") })
	if diff := cmp.Diff([]string{"CORES=2", "LIMIT_AS_REQUEST=1500", "NO_LIMIT=1024", "NO_REQUEST=0", "SIDE=1000000"}, own); diff != "" {
		t.Error(diff)
	}
}

func TestDownwardVolumes(t *testing.T) {
	got, err := task(t, workflow("db", `
podMetadata: {labels: {team: "<p>"}}
volumes:
- name: facts
  downwardAPI:
    defaultMode: 0444
    items:
    - {path: labels, fieldRef: {fieldPath: metadata.labels}}
    - {path: "<p>/cpu", mode: 0400, resourceFieldRef: {containerName: main, resource: limits.cpu, divisor: 1m}}
- name: both
  projected: {sources: [{configMap: {name: db}}, {downwardAPI: {items: [{path: note, fieldRef: {fieldPath: "metadata.annotations['note']"}}]}}]}
templates:
- name: main
  inputs: {parameters: [{name: note, value: hello}]}
  metadata: {annotations: {note: "{{inputs.parameters.note}}"}}
  container:
    command: [ls]
    resources: {limits: {cpu: 250m}}
    volumeMounts: [{name: facts, mountPath: /facts}, {name: both, mountPath: /both}]`))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, m := range got.Mounts {
		for _, f := range m.Files {
			lines = append(lines, fmt.Sprintf("%s/%s %o %s", m.Path, f.Name, f.Mode, f.Data))
		}
	}
	want := []string{
		"/both/host 644 h", "/both/note 644 hello", "/facts/db/cpu 400 250",
		"/facts/labels 444 team=\"db\"\nworkflows.argoproj.io/completed=\"false\"\nworkflows.argoproj.io/workflow=\"w\"",
	}
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Error(diff)
	}
}

func TestFactsThatComeFromTagsAreChecked(t *testing.T) {
	for item, want := range map[string]string{
		`{path: "<p>/a", fieldRef: {fieldPath: metadata.name}}`:                     `may not hold ".."`,
		`{path: a, fieldRef: {fieldPath: "<p>"}}`:                                   `the fieldPath ".." has no value`,
		`{path: a, resourceFieldRef: {resource: "<p>"}}`:                            `the resource must be limits.cpu`,
		`{path: a, resourceFieldRef: {resource: limits.cpu, divisor: "<p>"}}`:       `is not a quantity of cpu`,
		`{path: a, resourceFieldRef: {resource: limits.cpu, containerName: "<p>"}}`: `no container named ".."`,
	} {
		_, err := task(t, workflow("..", "\nvolumes: [{name: v, downwardAPI: {items: ["+item+"]}}]"+
			"\ntemplates: [{name: main, container: {command: [ls], volumeMounts: [{name: v, mountPath: /m}]}}]"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %s\n got %v", want, err)
		}
	}
}

func TestTheLastPatchSetsTheGracePeriod(t *testing.T) {
	file := func(seconds, ofTemplate string) string {
		return workflow(seconds, "\npodSpecPatch: 'terminationGracePeriodSeconds: <p>'"+
			"\ntemplates: [{name: main, podSpecPatch: '"+ofTemplate+"', container: {command: [ls]}, sidecars: [{name: s, command: [ls]}]}]")
	}
	for text, want := range map[string]time.Duration{
		file("null", ""):                               30 * time.Second,
		file("90", "nodeName: one"):                    90 * time.Second,
		file("90", "terminationGracePeriodSeconds: 0"): 0,
	} {
		if got, err := task(t, text); err != nil || got.Grace != want || got.Containers[0].Task.Grace != want {
			t.Errorf("%s\ngot %+v, %v", text, got, err)
		}
	}
	for seconds, want := range map[string]string{"-1": "at least 0", "9223372036854775807": "grace-seconds"} {
		if _, err := task(t, file(seconds, "")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s seconds gave %v", seconds, err)
		}
	}
}
