package ui

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTheListIsLiveFiltersAndPages(t *testing.T) {
	a, b := dev(t, "/ui/workflows")
	var files []string
	for i := range 60 {
		files = append(files, fmt.Sprintf("metadata: {name: job-%02d, labels: {team: t%d}}\nspec: {entrypoint: t, templates: [{name: t, suspend: {}}]}\n", i, i%2))
	}
	a.Run(0, "submit", a.File("many.yaml", strings.Join(files, "---\n"))).Says("http://" + a.Address + "/ui/workflow/default/job-59")
	b.sees("tbody tr:first-child", "job-59", "Running")
	b.counts(50, "tbody tr")
	b.click("a", "Older")
	b.counts(10, "tbody tr")
	b.click("a", "Newer")
	b.counts(50, "tbody tr")

	b.fill("input[name=name]", "job-2")
	b.counts(10, "tbody tr", "job-2")
	b.fill("input[name=name]", "b-1")
	b.sees(".empty", "No workflow matches")
	b.fill("input[name=name]", "*b-1")
	b.counts(10, "tbody tr")
	b.fill("input[name=labels]", "team in (")
	b.sees("[role=alert]", "selector")
	b.fill("input[name=labels]", "team=t1")
	b.counts(5, "tbody tr")
	b.choose("select[name=phase]", "Failed")
	b.sees(".empty", "No workflow matches")
	a.Run(0, "stop", "job-11", "job-12")
	b.sees("tbody tr:only-child", "job-11", "Failed")

	a.Run(0, "system", "gc")
	b.click(".tabs a", "Archive")
	b.sees("tbody tr:only-child", "job-11")
	b.fill("input[name=namespace]", "other")
	b.sees(".empty", "No workflow matches")
}

const library = `kind: WorkflowTemplate
metadata: {name: deploy}
spec:
  entrypoint: say
  arguments: {parameters: [{name: target, value: test, enum: [test, live]}, {name: reason}]}
  templates: [{name: say, container: {command: [echo, "to {{workflow.parameters.target}} for {{workflow.parameters.reason}}"]}}]
---
kind: CronWorkflow
metadata: {name: leap}
spec:
  schedules: ["0 0 29 2 *"]
  workflowSpec: {entrypoint: say, templates: [{name: say, container: {command: [echo, a leap day]}}]}
`

func TestTemplatesAndSchedules(t *testing.T) {
	a, b := dev(t, "/ui/templates")
	b.sees(".empty", "No templates yet")
	a.Run(0, "apply", a.File("library.yaml", library))
	b.click("a", "Start")
	b.choose(`select[name="parameter target"]`, "live")
	b.fill(`input[name="parameter reason"]`, "a=b, c")
	b.click("button", "Start")
	b.click(".box a", "deploy-")
	b.sees(".logs", "to live for a=b, c")

	b.click("nav a", "Schedules")
	b.sees("tr", "leap", "0 0 29 2 *", "Active", "in ")
	b.click("button", "Suspend")
	b.sees("tr", "leap", "Suspended", "None")
	b.click("button", "Run now")
	b.click(".box a", "leap-")
	b.sees(".logs", "a leap day")

	b.visit("/cron-workflows/default/leap")
	b.click("tr a", "leap")
	b.sees("tbody tr:only-child", "leap-")
	b.visit("/ui/nothing")
	b.sees(".empty", "no such page")
}

func TestHostileTextStaysText(t *testing.T) {
	const markup = `<img src=x onerror=document.title='owned'><script>document.title='owned'</script>`
	a, b := dev(t, "/ui/workflow/default/w")
	a.Gate("gate")
	a.Submit(strings.ReplaceAll(`kind: WorkflowTemplate
metadata: {name: t, annotations: {workflows.argoproj.io/description: "@"}}
spec:
  arguments: {parameters: [{name: p, value: "@", enum: ["@"], description: "@"}]}
  templates: [{name: t, suspend: {}}]
---
metadata: {name: w}
spec:
  entrypoint: main
  arguments: {parameters: [{name: __proto__, value: "@"}]}
  templates:
    - name: main
      steps: [[{name: item, template: t, withItems: ["@"], arguments: {parameters: [{name: p, value: "{{item}}"}]}}]]
    - name: t
      inputs: {parameters: [{name: p}]}
      synchronization: {mutexes: [{name: "<b>m<b>"}]}
      container: {command: [sh, -c, 'printf "\033[31m%s\n" "$0"; read -r _ < $DIR/gate', "{{inputs.parameters.p}}"]}
`, "@", markup))
	b.click(".box:not(.frame) a", "<img src=x")
	b.sees(".panel .value", markup)
	b.until(fmt.Sprintf(`document.querySelector(".line > :last-child")?.textContent === %q`, markup))
	for path, text := range map[string]string{
		"/ui/workflow/default/w?tab=timeline": "<img src=x", "/ui/workflow/default/w?tab=details": markup, "/ui/locks": "<b>m<b>",
		"/ui/templates": markup, "/ui/submit?template=default/t": markup, "/ui/workflow/default/%3Cb%3E": "<b>", "/ui/workflows?labels=%3Cb%3E": "<b>",
	} {
		b.visit(path)
		b.sees("main", text)
		if eval[bool](b, `document.title === "owned" || document.querySelector("main :is(img, script, b)") !== null`) {
			t.Errorf("at %s, text has become markup", path)
		}
	}
	a.Run(0, "terminate", "w")
}

func TestAnIdlePageOnlyParksQueries(t *testing.T) {
	a, b := dev(t, "/ui/workflow/default/w")
	a.Submit(fmt.Sprintf(approval, "w"))
	for _, path := range []string{"/ui/workflow/default/w?step=2", "/ui/workflows", "/ui/cluster"} {
		b.visit(path)
		b.counts(0, ".loading")
		b.sees("main :is(.badge, .box)")
		// The page draws itself each second, for its clocks. Its requests must not follow.
		const drawings = `new Promise(done => { let n = 0; const frame = requestAnimationFrame;
			window.requestAnimationFrame = draw => (++n === 3 && done(true), frame(draw)); })`
		eval[bool](b, drawings)
		before := b.requested()
		eval[bool](b, drawings)
		if len(b.requested()) != len(before) || !slices.ContainsFunc(before, func(r string) bool { return strings.Contains(r, "index=") }) {
			t.Errorf("at %s the page went on to ask for %v", path, b.requested()[len(before):])
		}
	}
}

func TestSubmitRefusesAnEditedSecretUntilAskedToApply(t *testing.T) {
	a, b := dev(t, "/ui/submit")
	file := func(word string) string {
		return "{kind: Secret, metadata: {name: db}, stringData: {p: " + word + "}}\n---\n" +
			"{kind: WorkflowTemplate, metadata: {name: lib}, spec: {entrypoint: m, templates: [{name: m, container: {command: [echo, said-" + word + "]}}]}}\n---\n" +
			"{metadata: {name: w}, spec: {workflowTemplateRef: {name: lib}}}\n"
	}
	b.fill("textarea", file("old"))
	b.click("button", "Only store")
	b.sees(".toast", "db created", "a Workflow is skipped")
	b.fill("textarea", file("new"))
	b.click("button", "Submit")
	b.sees("form", "Secret default/db differs", "--apply")
	b.click("label", "Also update the stored objects")
	b.click("button", "Submit")
	b.sees(".box", "Succeeded")
	a.Run(0, "logs", "w").Prints("said-new")
}
