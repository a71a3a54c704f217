package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

const greeter = `kind: WorkflowTemplate
metadata: {name: greeter}
spec:
  entrypoint: main
  arguments: {parameters: [{name: who, value: nobody}]}
  templates: [{name: main, container: {command: [echo, "hello {{workflow.parameters.who}}"]}}]
`

func TestWorkflowsFromStoredTemplates(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Run(1, "submit", "--from", "workflowtemplate/greeter").Says("WorkflowTemplate greeter not found")
	borrower := a.File("borrower.yaml", workflow("arguments: {parameters: [{name: who, value: Bo}]}", "{name: main, steps: [[{name: a, templateRef: {name: greeter, template: main}}]]}"))
	a.Run(1, "submit", borrower).Says("greeter")

	a.Run(0, "apply", a.File("greeter.yaml", greeter)).Prints("workflowtemplate greeter created")
	a.Run(0, "template", "list").Prints("greeter")
	a.Run(0, "submit", "--from", "workflowtemplate/greeter", "-p", "who=Ada", "--log").Prints("hello Ada")
	a.Run(0, "get", "@latest").Prints("who=Ada")
	a.Run(0, "submit", "--from", "workflowtemplate/greeter")
	a.Run(0, "get", "@latest").Prints("who=nobody")
	a.Run(0, "list", "-l", "workflows.argoproj.io/workflow-template=greeter").Prints("greeter-")
	a.Run(0, "submit", borrower, "--log").Prints("hello Bo")
	a.Run(0, "template", "delete", "greeter")
	a.Run(1, "template", "get", "greeter").Says("not found")
}

func TestDefaultsLieBeneathEveryWorkflow(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	settings := func(defaults string) string {
		return a.File("settings.yaml", "kind: ConfigMap\nmetadata: {name: settings, namespace: weir-system}\ndata: {workflowDefaults: '"+defaults+"'}\n")
	}
	a.Run(1, "apply", settings("spec: {paralelism: 1}")).Says("paralelism")
	a.Run(1, "apply", a.File("other.yaml", "kind: ConfigMap\nmetadata: {name: settings, namespace: weir-system}\ndata: {paralelism: '1'}\n")).Says("no key")
	a.Run(0, "apply", settings("spec: {arguments: {parameters: [{name: site, value: here}]}, workflowMetadata: {labels: {site: here}}}"))
	name := a.Submit(workflow("", script("main", "true")))
	a.Run(0, "wait", name)
	a.Run(0, "list", "-l", "site=here").Prints(name)
}

func TestAWorkflowWaitsForTheClustersParallelism(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	settings := func(data string) string {
		return a.File("settings.yaml", "kind: ConfigMap\nmetadata: {name: settings, namespace: weir-system}\ndata: {"+data+"}\n")
	}
	a.Run(1, "apply", settings("parallelism: many")).Says("whole number")
	a.Run(1, "apply", settings("namespaceParallelism.Big: '1'")).Says("namespaceParallelism.Big")
	a.Run(0, "apply", settings("parallelism: '1'"))
	first := a.Submit(workflow("suspend: true", script("main", "true")))
	second := a.Submit(workflow("", script("main", "true")))
	a.Run(0, "why", second).Prints("the cluster has a parallelism of 1")
	a.Run(0, "resume", first)
	a.Run(0, "wait", first, second)
}

func TestACronWorkflowFiresAndStops(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Run(0, "apply", a.File("cron.yaml", greeter+`---
kind: CronWorkflow
metadata: {name: often}
spec:
  schedules: ["@every 1s"]
  concurrencyPolicy: Forbid
  stopStrategy: {expression: "cronworkflow.succeeded == 2"}
  workflowSpec: {workflowTemplateRef: {name: greeter}}
`))
	harness.Until(t, "it has stopped", func() bool { return strings.Contains(a.Run(0, "cron", "list").Stdout, "stopped") })
	a.Run(0, "cron", "get", "often").Prints("2 succeeded, 0 failed", "@every 1s")
	a.Run(0, "submit", "--from", "cronwf/often", "--log").Prints("hello nobody")
}

func TestCpDownloadsWhatTasksSaved(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(workflow("", script("main", "mkdir -p $DIR/tree/sub; echo leaf > $DIR/tree/sub/leaf; head -c 3000000 /dev/zero > $DIR/big",
		"outputs: {artifacts: [{name: tree, path: "+a.Dir+"/tree, archive: {none: {}}}, {name: big, path: "+a.Dir+"/big, archive: {none: {}}}, {name: packed, path: "+a.Dir+"/tree}]}")))
	a.Run(0, "wait", name)
	out := filepath.Join(a.Dir, "out")
	a.Run(0, "cp", name, out, "--path", ".").Prints("packed.tgz")
	leaf, _ := os.ReadFile(filepath.Join(out, "tree", "sub", "leaf"))
	if big, err := os.Stat(filepath.Join(out, "big")); string(leaf) != "leaf\n" || err != nil || big.Size() != 3000000 {
		t.Errorf("got %q and %v, %v", leaf, big, err)
	}
	a.Run(1, "cp", name, out, "--artifact-name", "absent").Says("no output artifact")
	a.Run(0, "node", "drain", strings.TrimSpace(a.Run(0, "node", "status", "-o", "name").Stdout)).Says("has the logs and artifacts of its tasks")
}

func TestAClaimKeepsItsFilesUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	claim := a.File("claim.yaml", "kind: PersistentVolumeClaim\nmetadata: {name: cache}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}\n")
	count := a.File("count.yaml", workflow("volumes: [{name: v, persistentVolumeClaim: {claimName: cache}}]",
		`{name: main, container: {command: [sh, -c, "printf x >> `+a.Dir+`/v/runs; echo [$(cat `+a.Dir+`/v/runs)]"], volumeMounts: [{name: v, mountPath: `+a.Dir+`/v}]}}`))
	for range 2 {
		a.Run(0, "apply", claim)
		a.Run(0, "submit", count, "--log").Prints("[x]")
		a.Run(0, "submit", count, "--log").Prints("[xx]")
		a.Run(0, "claim", "delete", "cache")
	}
	a.Run(1, "submit", count, "--wait").Says("cache")
}

func TestASubmitTokenIsToldHowToStoreAnObject(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Shell = a.With("WEIR_TOKEN=" + strings.TrimSpace(a.Run(0, "acl", "bootstrap").Stdout))
	team := a.With("WEIR_TOKEN=" + strings.TrimSpace(a.Run(0, "acl", "create", "team", "--submit", "default").Stdout))
	settings := func(value string) string {
		return team.File("settings.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {key: "+value+"}\n")
	}
	team.Run(1, "apply", settings("first")).Says("lacks admin rights", "--create-only")
	team.Run(0, "apply", "--create-only", settings("first")).Prints("created")
	team.Run(0, "apply", "--create-only", settings("second")).Prints("differs")
	team.Run(0, "configmap", "get", "settings").Prints("first")
	a.Run(2, "secret", "create", "x", "--from-literal", "a=b").Says(`no command "create"`)
}
