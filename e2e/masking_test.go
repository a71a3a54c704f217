package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

func TestARunKeepsResultsWholeAndSecretsOutOfLogs(t *testing.T) {
	t.Parallel()
	const file = `
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "it's hunter2\n", key: "first-line\nsecond-line\n"}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: main}
spec:
  entrypoint: main
  volumes: [{name: v, secret: {secretName: db, items: [{key: key, path: key}]}}]
  templates:
  - name: main
    steps:
    - [{name: trace, template: trace}, {name: long, template: long}]
    - [{name: count, template: count, arguments: {parameters: [{name: text, value: "{{steps.long.outputs.result}}{{steps.trace.outputs.result}}"}]}}]
  - name: trace
    container:
      command: [sh, -xc, 'test -n "$P"; cat MOUNT/key']
      env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: password}}}]
      volumeMounts: [{name: v, mountPath: MOUNT}]
  - name: long
    container: {command: [sh, -c, 'head -c 1000000 /dev/zero | tr "\\0" x']}
  - name: count
    inputs: {parameters: [{name: text}]}
    container: {command: [sh, -c, 'echo $(($(wc -c <"${0#@}")))', "{{inputs.parameters.text}}"]}
`
	s := harness.NewShell(t)
	ran := runWith(s, 0, strings.ReplaceAll(file, "MOUNT", filepath.Join(s.Dir, "mounted")), "--output-dir", "out")
	ran.Lacks("hunter2", "first-line", "second-line")
	wantFiles(t, s, map[string]string{
		"out/steps/main.trace/stdout": "***\n***\n",
		"out/steps/main.trace/result": "first-line\nsecond-line",
		"out/steps/main.long/stdout":  strings.Repeat("x", 1000000) + "\n",
		"out/steps/main.count/stdout": "1000022\n",
	})
}
