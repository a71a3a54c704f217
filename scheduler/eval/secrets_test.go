package eval_test

import (
	"slices"
	"strings"
	"testing"
)

func TestATaskListsTheSecretsThatItIsGiven(t *testing.T) {
	const (
		volumes = `
volumes:
- {name: all, secret: {secretName: db}}
- {name: mixed, projected: {sources: [{configMap: {name: db}}, {secret: {name: db, items: [{key: user, path: who}]}}]}}
`
		ls      = "command: [ls]"
		fromKey = "valueFrom: {secretKeyRef: {name: db, key: password}}"
	)
	for template, want := range map[string][]string{
		"container: {" + ls + ", envFrom: [{configMapRef: {name: db}}]}":                                           nil,
		"container: {" + ls + ", envFrom: [{secretRef: {name: db}}], env: [{name: P, " + fromKey + "}]}":           {"ann", password},
		"container: {" + ls + ", env: [{name: P, " + fromKey + "}, {name: Q, value: $(P)}, {name: P, value: x}]}":  {password},
		"container: {" + ls + ", volumeMounts: [{name: all, mountPath: /s}]}":                                      {"ann", password},
		"container: {" + ls + ", volumeMounts: [{name: all, mountPath: /s, subPath: user}]}":                       {"ann"},
		"container: {" + ls + "}, sidecars: [{name: s, " + ls + ", volumeMounts: [{name: mixed, mountPath: /s}]}]": {"ann"},
		"container: {" + ls + "}, initContainers: [{name: i, " + ls + ", env: [{name: P, " + fromKey + "}]}]":      {password},
		"http: {url: 'http://localhost', headers: [{name: Key, " + fromKey + "}]}":                                 {password},
	} {
		got, err := task(t, workflow("db", volumes+"templates: [{name: main, "+template+"}]"))
		if err != nil {
			t.Fatalf("%s: %v", template, err)
		}
		if !slices.Equal(got.Secrets, want) {
			t.Errorf("%s: got %q, want %q", template, got.Secrets, want)
		}
	}

	_, err := task(t, workflow("db", volumes+`templates: [{name: main, container: {command: [ls], env: [{name: U, valueFrom: {secretKeyRef: {name: db, key: user}}}],
  volumeMounts: [{name: all, mountPath: /s, subPathExpr: $(U)}]}}]`))
	if err == nil || !strings.Contains(err.Error(), `nothing at the subPath "$(U)"`) {
		t.Errorf("a subPath from a Secret gave %v", err)
	}
}
