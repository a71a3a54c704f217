package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

// libraryOf is a template of a kind that says a word.
func libraryOf(kind, word string) string {
	return fmt.Sprintf("{kind: %s, metadata: {name: lib}, spec: {entrypoint: main, templates: [{name: main, container: {command: [echo, said-%s]}}]}}\n---\n", kind, word)
}

func TestSubmitRunsTheTemplatesOfItsFiles(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	const unused = "{kind: CronWorkflow, metadata: {name: later}, spec: {schedule: '@yearly', workflowSpec: {workflowTemplateRef: {name: absent}}}}\n---\n"
	calling := func(ref string) string {
		return workflow("arguments: {parameters: [{name: which, value: lib}]}", "{name: main, steps: [[{name: a, templateRef: {template: main, "+ref+"}}]]}")
	}
	for _, c := range []struct{ kind, word, user string }{
		{"WorkflowTemplate", "template", "{metadata: {generateName: w-}, spec: {workflowTemplateRef: {name: lib}}}"},
		{"WorkflowTemplate", "template", calling("name: '{{workflow.parameters.which}}'")},
		{"ClusterWorkflowTemplate", "cluster-template", calling("name: lib, clusterScope: true")},
	} {
		user := a.File("user.yaml", c.user)
		library := func(word string) string { return a.File("library.yaml", unused+libraryOf(c.kind, word)) }
		a.Run(0, "apply", library("stored"), user).Says("a Workflow is skipped")
		a.Run(0, "submit", library("edited"), user, "--log").Prints("said-edited").Says("--apply")
		a.Run(0, "submit", user, library("twice"), user, "--log").Prints("said-twice").Lacks("said-stored")
		a.Run(0, c.word, "get", "lib").Prints("said-stored")

		name := strings.TrimSpace(a.Run(0, "get", "@latest", "-o", "name").Stdout)
		a.Run(0, "resubmit", name, "--log").Prints("said-twice")
		a.Run(0, "system", "gc")
		a.Run(0, "resubmit", name, "--log").Prints("said-twice")
		a.Run(0, "resubmit", "@latest", "--log").Prints("said-twice")

		a.Run(0, "submit", library("applied"), user, "--apply", "--log").Prints("said-applied")
		a.Run(0, "submit", user, "--log").Prints("said-applied")
		a.Run(0, "resubmit", name, "--log").Prints("said-applied")
	}
}

func TestAStoredTemplateLeadsToThatOfTheFiles(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Run(0, "apply", a.File("stored.yaml", libraryOf("WorkflowTemplate", "stored")+
		"{kind: WorkflowTemplate, metadata: {name: outer}, spec: {entrypoint: m, templates: [{name: m, steps: [[{name: a, templateRef: {name: lib, template: main}}]]}]}}"))
	user := a.File("user.yaml", "{metadata: {generateName: w-}, spec: {workflowTemplateRef: {name: outer}}}")
	edited := a.File("edited.yaml", libraryOf("WorkflowTemplate", "edited"))
	a.Run(0, "submit", edited, user, "--log").Prints("said-edited")
	a.Run(0, "submit", edited, user, user, "--log").Prints("said-edited").Lacks("said-stored")
}

func TestAFailedRunOfAFilesTemplateIsRepeatedWithIt(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Run(0, "apply", a.File("stored.yaml", libraryOf("WorkflowTemplate", "stored")))
	failing := strings.Replace(libraryOf("WorkflowTemplate", "edited"), "echo, said-edited", "sh, -c, 'echo said-edited; exit 1'", 1)
	a.Run(1, "submit", a.File("edited.yaml", failing+"{metadata: {name: w}, spec: {workflowTemplateRef: {name: lib}}}"), "--wait")
	a.Run(1, "retry", "w", "--log").Prints("said-edited")
	a.Run(1, "resubmit", "w", "--memoized", "--log").Prints("said-edited")
}

func TestSeveralWorkflowsAreRefusedTogether(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	file := func(limit, password string) string {
		user := func(namespace, key string) string {
			return fmt.Sprintf(`{metadata: {generateName: w-, namespace: %s}, spec: {entrypoint: m, synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: %s}}]},
  templates: [{name: m, container: {command: [sh, -c, 'echo $P | tr a-z A-Z'], env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: p, optional: true}}}]}}]}}
---
`, namespace, key)
		}
		return a.File("all.yaml", user("default", "a")+user("default", "b")+user("other", "a")+user("other", "b")+
			"{kind: ConfigMap, metadata: {name: limits}, data: {a: '1', b: '"+limit+"'}}\n---\n"+
			"{kind: Secret, metadata: {name: db, namespace: other}, stringData: {p: "+password+"}}\n")
	}
	a.Run(0, "submit", file("1", "first-word"), "--log").Prints("FIRST-WORD")
	a.Run(0, "submit", file("2", "first-word"), "--wait").Says("left alone")
	a.Run(1, "submit", file("2", "second-word")).Says("Secret other/db", "--apply").Lacks("-word")
	if names := strings.Fields(a.Run(0, "list", "-A", "-o", "name").Stdout); len(names) != 8 {
		t.Errorf("the workflows are %v", names)
	}
	a.Run(0, "submit", file("2", "second-word"), "--apply", "--log").Prints("SECOND-WORD")
}

func TestOnlyAnAdminUpdatesAndAReaderCannotGuess(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Shell = a.With("WEIR_TOKEN=" + strings.TrimSpace(a.Run(0, "acl", "bootstrap").Stdout))
	token := func(rights ...string) string {
		return strings.TrimSpace(a.Run(0, append([]string{"acl", "create", fmt.Sprint("t", len(rights))}, rights...)...).Stdout)
	}
	file := func(namespace, password string) string {
		return "{kind: Secret, metadata: {name: db, namespace: default}, stringData: {p: " + password + "}}\n---\n" +
			"{metadata: {generateName: w-, namespace: " + namespace + "}, spec: {entrypoint: m, templates: [{name: m, suspend: {}}]}}"
	}
	team := a.With("WEIR_TOKEN=" + token("--submit", "default"))
	team.Run(0, "submit", team.File("w.yaml", file("default", "right")))
	team.Run(1, "submit", team.File("w.yaml", file("default", "wrong")), "--apply").Says("lacks admin rights")
	team.Run(0, "submit", team.File("w.yaml", file("default", "right")))

	reader, err := api.New(api.Config{Addresses: []string{a.Address}, Token: token("--read", "default", "--submit", "own")})
	if err != nil {
		t.Fatal(err)
	}
	for _, guess := range []string{"right", "wrong"} {
		text := []byte(file("own", guess))
		_, submitted := reader.Submit(t.Context(), text, api.SubmitOptions{})
		_, checked := reader.Lint(t.Context(), text, api.LintOptions{Submit: true})
		linted, err := reader.Lint(t.Context(), text, api.LintOptions{})
		if api.CodeOf(submitted) != api.CodeForbidden || api.CodeOf(checked) != api.CodeForbidden || err != nil || len(linted.Warnings) > 0 {
			t.Errorf("the %s guess gets %v, %v and %v, %v", guess, submitted, checked, linted, err)
		}
	}
}

func TestApplyLeavesAScheduleSuspended(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	file := a.File("cron.yaml", libraryOf("WorkflowTemplate", "x")+
		"{kind: CronWorkflow, metadata: {name: c}, spec: {schedule: '@yearly', suspend: false, workflowSpec: {workflowTemplateRef: {name: lib}}}}\n---\n"+
		"{metadata: {generateName: w-}, spec: {workflowTemplateRef: {name: lib}}}")
	a.Run(0, "apply", file)
	a.Run(0, "cron", "suspend", "c")
	a.Run(0, "apply", file).Prints("cronworkflow c unchanged").Says("stays suspended")
	a.Run(0, "submit", file, "--apply").Says("stays suspended")
	a.Run(0, "cron", "list").Prints("suspended")
}
