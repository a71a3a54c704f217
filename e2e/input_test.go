package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

const settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {colour: red}\n"

// twoFaults has a misspelt template on line 9 and a misspelt field on line 12.
const twoFaults = `apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: bad-}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: a, template: workk}
    - name: work
      container: {command: [echo]}
      retryStratgy: {limit: 1}
`

func TestLint(t *testing.T) {
	t.Parallel()
	s := harness.NewShell(t)
	s.File("good/one.yaml", workflow("", script("main", "true")))
	s.File("good/deeper/two.yml", settings)
	s.File("good/notes.txt", "not YAML: [")
	s.File("good/.hidden/three.yaml", twoFaults)
	s.Run(0, "lint", "good").Is("").Says("no faults in 2 files")
	s.Run(1, "lint", "absent.yaml", s.File("bad.yaml", twoFaults), "good").
		Prints("absent.yaml: no such file", "bad.yaml:9:", "workk", "work", "bad.yaml:12:7: ", "retryStrategy").Says("3 faults in 4 files")
	s.StartWith(func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(twoFaults) }, "lint", "-").Wait(1).Prints("stdin:9:")
}

// fromWindows is a text as PowerShell's > writes it.
func fromWindows(t *testing.T, text string) string {
	t.Helper()
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

// exported is as kubectl get -o yaml prints it. Its script breaks if a line keeps its \r.
const exported = `apiVersion: v1
items:
- apiVersion: argoproj.io/v1alpha1
  kind: Workflow
  metadata:
    creationTimestamp: "2026-01-02T03:04:05Z"
    generateName: saved-
    managedFields:
    - {manager: argo, fieldsV1: {"f:spec": {}}}
  spec:
    entrypoint: main
    arguments: {parameters: [{name: who, value: wörld}]}
    templates:
    - name: main
      script:
        command: [sh]
        source: |
          echo hello \
            {{workflow.parameters.who}}!
  status: {phase: Failed}
kind: List
`

const heredocJob = `job "j" {
  type = "batch"
  group "g" {
    task "t" {
      driver = "raw_exec"
      config {
        command = "sh"
        args = ["-c", <<-END
          echo hello \
            jöb!
          END
        ]
      }
    }
  }
}`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	file := func(name, text string) string { return a.File(name, fromWindows(t, text)) }
	flow, parameters := file("w.yaml", exported), file("p.yaml", "who: Zoë\n")
	a.Run(0, "submit", flow, "-f", parameters, "--log").Prints(": hello Zoë!\n")
	a.StartWith(func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(fromWindows(t, exported)) }, "submit", "-", "--log").Wait(0).Prints(": hello wörld!\n")
	a.Run(0, "operator", "api", "-d", "@"+flow, "/v1/workflows").Prints("wörld")
	a.Run(0, "run", flow, "--stubs", file("s.yaml", "main:\n  result: café\n")).Prints("café")
	a.Run(0, "apply", file("settings.yaml", settings)).Is("configmap settings created\n")
	a.Run(0, "job", "run", "--log", file("j.hcl", heredocJob)).Prints(": hello jöb!\n")

	a.Run(1, "submit", flow, "-f", a.File("page.yaml", "<!DOCTYPE html>\n")).Says("page.yaml:1:1: expected a map", "nothing was done")
	a.Run(0, "submit", flow, "-f", a.File("curly.yaml", "who: “Zoe”\n")).Says("curly.yaml:1:6: warning:", "curly quotes")
}

func TestBadInputStoresNothing(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	good, bad := a.File("good.yaml", settings+"---\n"+workflow("", script("main", "true"))), a.File("bad.yaml", twoFaults)
	for _, verb := range []string{"submit", "run"} {
		a.Run(1, verb, good, bad).Is("").Says("bad.yaml:9:", "bad.yaml:12:7: ", "nothing was done")
	}
	// apply skips workflows, so its faults are in an object.
	badTemplate := a.File("template.yaml", "{kind: WorkflowTemplate, metadata: {name: t}, spec: {noSuchField: []}}")
	a.Run(1, "apply", good, badTemplate).Is("").Says("template.yaml:1:", "noSuchField", "nothing was done")
	a.Run(1, "submit", good, "absent.yaml").Says("absent.yaml: no such file")
	a.Run(1, "submit", good, "--entrypoint", "mian").Says("mian", "main")
	a.Run(1, "submit", a.File("settings.yaml", settings)).Says("no workflow", "weir apply")
	a.Run(1, "operator", "api", "-d", settings+"---\n"+twoFaults, "/v1/workflows").Prints(`"invalid"`, "retryStratgy")

	a.Run(0, "list", "-A", "-o", "json").Is("[]\n")
	a.Run(0, "configmap", "list", "-A", "-o", "json").Is("[]\n")
}

func TestSubmitOverrides(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	text := workflow("arguments: {parameters: [{name: a, value: file}, {name: b, value: file}, {name: c}]}", script("main", "false"),
		`{name: other, container: {command: [printf, '%s|', '{{workflow.parameters.a}}', '{{workflow.parameters.b}}', '{{workflow.parameters.c}}']}}`)
	parameters := a.File("parameters.yaml", "a: loses\nb: 1.10\n")
	a.Run(0, "submit", a.File("w.yaml", text), "-entrypoint=other", "-name", "chosen", "-parameter-file", parameters,
		"-p", "a=x=1,y=<2> & \"é\"\t\\", "-p", "c=-wait", "-l", "team=data,tier=1", "--log").
		Prints("workflow chosen submitted", "chosen: x=1,y=<2> & \"é\"\t\\|1.10|-wait|\n", "Succeeded")
	if labels := a.Get("chosen").Metadata.Labels; labels["team"] != "data" || labels["tier"] != "1" {
		t.Errorf("labels are %v", labels)
	}
	a.Run(1, "submit", "w.yaml", "-p", "c=", "--name", "chosen").Says("chosen", "exists")

	piped := a.StartWith(func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(text) }, "submit", "-", "-p", "c=", "--generate-name", "piped-", "-w", "-ojson")
	if w := harness.JSON[api.Workflow](piped.Wait(1)); !strings.HasPrefix(w.Metadata.Name, "piped-") || w.Status.Phase != api.Failed || len(w.Status.Nodes) != 1 {
		t.Errorf("printed %+v", w)
	}
}

func TestSubmitWarnsOnce(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	result := a.Run(0, "submit", a.File("w.yaml", workflow("dnsPolicy: Default", script("main", "true")))).Says("w.yaml:4:", "warning", "dnsPolicy")
	if n := strings.Count(result.Stderr, "warning"); n != 1 {
		t.Errorf("warned %d times: %s", n, result)
	}
}

func TestConfigMaps(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	red, blue := a.File("red.yaml", settings), a.File("blue.yaml", strings.Replace(settings, "red", "blue", 1))
	a.Run(0, "apply", red).Is("configmap settings created\n")
	a.Run(0, "apply", red).Is("configmap settings unchanged\n")
	a.Run(0, "apply", blue).Is("configmap settings updated\n")
	a.Run(0, "configmap", "list").Prints("NAME", "settings  1")
	a.Run(0, "configmap", "get", "settings").Prints("colour=blue")

	reader := workflow("", `{name: main, container: {command: [printenv, C], env: [{name: C, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]}}`)
	a.Run(1, "submit", red, a.File("here.yaml", reader)).Says("default/settings", "differs", "--apply")
	a.Run(0, "submit", "here.yaml", "--log").Prints(": blue\n")
	elsewhere := a.File("elsewhere.yaml", strings.Replace(reader, "metadata: {", "metadata: {namespace: other, ", 1))
	a.Run(0, "submit", red, elsewhere, "--log").Prints("in namespace other", ": red\n").Lacks("warning")
	a.Run(0, "configmap", "get", "settings", "-n", "other", "-o", "yaml").Prints("colour: red")

	a.Run(0, "configmap", "delete", "settings").Is("configmap settings deleted\n")
	a.Run(1, "configmap", "get", "settings").Says("settings")
	a.Run(0, "configmap", "list", "-A").Prints("other").Lacks("default")
}
