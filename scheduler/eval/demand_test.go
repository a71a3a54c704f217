package eval_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs"
)

func TestDemand(t *testing.T) {
	const zone = `{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}, {matchExpressions: [{key: zone, operator: In, values: ["<p>"]}]}]}}}`
	for name, c := range map[string]struct{ spec, want string }{
		"nothing": {`
templates: [{name: main, container: {command: [ls], resources: {requests: {cpu: 0}, limits: {cpu: 1, ephemeral-storage: 1Gi}}}}]`, `{"needs":1}`},
		"a limit stands in for a request": {`
templates:
- name: main
  script: {command: [sh], source: ls, resources: {requests: {cpu: 0.25}, limits: {cpu: 1, memory: "<p>Gi", nvidia.com/gpu: "<p>"}}}`,
			`{"resources":{"cpu":250,"memory":2147483648,"nvidia.com/gpu":2},"needs":1}`},
		"each of the template's fields replaces the workflow's": {`
nodeSelector: {a: b}
tolerations: [{key: gpu, value: "<p>", tolerationSeconds: 5}]
affinity: ` + zone + `
templates: [{name: main, nodeSelector: {disk: "ssd<p>"}, container: {command: [ls]}}]`,
			`{"labels":{"disk":"ssd2"},"affinity":[{"matchExpressions":[{"key":"zone","operator":"In","values":["2"]}]}],"tolerations":[{"key":"gpu","value":"2"}],"needs":1}`},
		"the calling template comes between": {`
nodeSelector: {a: b}
affinity: ` + zone + `
templates:
- {name: main, inputs: {parameters: [{name: p}]}, nodeSelector: {rack: "{{inputs.parameters.p}}"}, steps: [[{name: a, template: a}]]}
- {name: a, affinity: {}, container: {command: [ls]}}`, `{"labels":{"rack":"2"},"needs":1}`},
		"patches merge in order": {`
nodeSelector: {a: b, gone: x}
tolerations: [{key: old}]
podSpecPatch: |
  nodeName: first
  containers: [{name: main, resources: {requests: {cpu: 1, memory: 1Ki}}}, {name: wait, resources: {requests: {cpu: 9}}}]
templates:
- name: main
  podSpecPatch: '{"nodeName": "n<p>", "nodeSelector": {"c": "d", "gone": null}, "tolerations": [{"operator": "Exists"}],
    "containers": [{"name": "main", "resources": {"requests": {"cpu": <p>, "x.io/y": null}}}]}'
  container: {command: [ls], resources: {requests: {cpu: 3, x.io/y: 1, x.io/z: 1}}}`,
			`{"labels":{"a":"b","c":"d"},"tolerations":[{"operator":"Exists"}],"nodeName":"n2","resources":{"cpu":2000,"memory":1024,"x.io/z":1},"needs":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			context, step := firstPod(t, workflow("2", c.spec))
			needs, err := context.Needs(step)
			if got, _ := json.Marshal(needs.Demand); err != nil || string(got) != c.want {
				t.Errorf("got  %s, %v\nwant %s", got, err, c.want)
			}
		})
	}
}

func TestABadDemandFromATagEndsTheStep(t *testing.T) {
	const ls = "container: {command: [ls]}, "
	for fields, want := range map[string]string{
		`container: {command: [ls], resources: {limits: {cpu: "<p>"}}}`:                       `resources: "lots" is not a quantity of cpu`,
		ls + `podSpecPatch: "containers: [{name: main, resources: {limits: {memory: <p>}}}]"`: `resources: "lots" is not a quantity of memory`,
		ls + `podSpecPatch: "<p>: 1"`:                                              `does not run lots`,
		ls + `tolerations: [{key: a, operator: "<p>"}]`:                            `tolerations: operator must be Equal or Exists, not "lots"`,
		ls + `nodeSelector: {a: "{{=sprig.repeat(5000, workflow.parameters.p)}}"}`: `exceeds the limit demand-bytes`,
		ls + `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: ` +
			`[{matchExpressions: [{key: a, operator: Gt, values: ["<p>"]}]}]}}}`: `affinity: the operator Gt needs a whole number, not "lots"`,
	} {
		_, step := firstPod(t, workflow("lots", "\ntemplates: [{name: main, "+fields+"}]"))
		if step.Phase != structs.PhaseError || !strings.Contains(step.Message, want) {
			t.Errorf("%s: got %s, %q", fields, step.Phase, step.Message)
		}
	}
}
