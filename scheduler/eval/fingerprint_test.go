package eval_test

import (
	"fmt"
	"testing"

	"github.com/weirflow/weir/structs"
)

// Fingerprints and bases are stored. If one of these changes, a rerun after an upgrade repeats steps that it should keep.
func TestStoredHashesStayTheSame(t *testing.T) {
	rows := []structs.Row{
		&structs.ConfigMap{Namespace: "default", Name: "m", Data: map[string]string{"k": "v"}, BinaryData: map[string]string{"b": "v"}},
		&structs.Secret{Namespace: "default", Name: "s", Data: map[string]string{"k": "v"}, Versions: map[string]structs.Index{"k": 7}},
	}
	for name, test := range map[string]struct{ spec, want string }{
		"script": {`
podSpecPatch: '{containers: [{name: main, env: [{name: P, value: "<p>"}]}]}'
volumes: [{name: v, projected: {sources: [{configMap: {name: m}}, {secret: {name: s, items: [{key: k, path: k}]}}]}}]
templates:
- name: main
  metadata: {labels: {a: "<p>"}}
  initContainers: [{name: init, command: [init, "<p>"], mirrorVolumeMounts: true}]
  sidecars: [{name: side, image: side, args: ["{{workflow.name}}"], envFrom: [{secretRef: {name: s}}]}]
  script:
    image: i
    command: [sh]
    source: echo <p>
    workingDir: /w
    resources: {limits: {cpu: 1}}
    volumeMounts: [{name: v, mountPath: /v, readOnly: true}]
    env:
    - {name: A, value: "{{=workflow.parameters.p + 'x'}}"}
    - {name: B, valueFrom: {configMapKeyRef: {name: m, key: k}}}
    - {name: C, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a']"}}}
    - {name: D, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}`, "eb7be963b457bcfb"},
		"set": {`
templates:
- name: main
  volumes: [{name: v, emptyDir: {}}]
  containerSet:
    volumeMounts: [{name: v, mountPath: /v}]
    containers: [{name: a, command: [a, "<p>"]}, {name: main, command: [b], dependencies: [a]}]`, "536e6f43c3f6d10b"},
		"artifacts": {`
templates:
- name: main
  archiveLocation: {s3: {endpoint: e, bucket: b, key: "<p>"}}
  inputs:
    artifacts:
    - {name: raw, path: /raw, mode: 7, raw: {data: "<p>"}}
    - {name: s3, path: /s3, subPath: part, s3: {key: k}}
    - {name: http, path: /http, optional: true, http: {url: "http://127.0.0.1/<p>"}}
    - {name: git, path: /git, git: {repo: "http://127.0.0.1/r", revision: main}}
  outputs:
    parameters: [{name: o, globalName: g, valueFrom: {path: /o, default: d}}]
    artifacts: [{name: o, path: "/<p>", archive: {none: {}}, artifactGC: {strategy: Never}}]
  container: {command: [a]}`, "56ae2fc20dfc7b45"},
		"varying inputs": {`
templates:
- name: main
  steps:
  - - name: a
      template: get
      withItems: ["{{workflow.name}}"]
      when: "{{workflow.name}} != <p>"
      arguments: {parameters: [{name: x, value: "{{item}} <p>"}, {name: y, value: "{{workflow.duration}} {{retries}}"}]}
- name: get
  retryStrategy: {limit: 1}
  inputs: {parameters: [{name: x}, {name: y}, {name: z, default: "{{pod.name}} {{=len(workflow.parameters.p)}}"}]}
  http: {url: "http://127.0.0.1/{{inputs.parameters.x}}", headers: [{name: h, valueFrom: {secretKeyRef: {name: s, key: k}}}]}`, "8cb360068f0223b9 d328866b7d6f3485 5d7dd4616e74aaf 1365249ac73ab039"},
	} {
		c, s := firstPod(t, workflow("value", test.spec), rows...)
		got := fmt.Sprintf("%x", uint64(c.Fingerprint(s)))
		for _, p := range s.Inputs {
			got += fmt.Sprintf(" %x", uint64(p.Basis))
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
