package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAPageFollowsItsWorkflowIntoTheArchiveAndOutAgain(t *testing.T) {
	a, b := dev(t, "/")
	gate := a.Gate("gate")
	name := a.Submit(strings.ReplaceAll(gated, "$DIR", a.Dir))
	gate.Pass(1)
	a.Run(1, "wait", name)
	link, archived := "/ui/workflow/default/"+name, "/ui/archive/default/"+a.Get(name).Metadata.UID
	isAt := func(address string) { b.until(fmt.Sprintf("location.pathname + location.search === %q", address)) }

	b.visit(link + "?tab=timeline")
	b.sees(".trail", "Workflows")
	a.Run(0, "system", "gc")
	isAt(archived + "?tab=timeline")
	b.sees(".trail", "Archive")

	b.visit(link)
	isAt(archived)
	b.sees(".panel", "How it ended", "second", "exit code 3")
	b.click(".box a", "first", "Succeeded")
	b.sees(".panel .logs", "before the gate")
	if got := eval[string](b, `fetch(document.querySelector("a[download]").href).then(r => r.text())`); got != "kept\n" {
		t.Errorf("the artifact came as %q", got)
	}
	b.click(".tabs a", "Logs")
	b.sees(".all-logs .line", "second", "leaving with 3")

	// Nobody passes the gate again, so this succeeds only if the first step is kept.
	b.click("button", "Retry")
	b.choose("dialog select", "0")
	b.click("dialog button", "Retry")
	b.sees(".heading .badge", "Succeeded")
	b.visit(archived)
	isAt(link)
}

func TestFilteringByTemplateAndTime(t *testing.T) {
	a, b := dev(t, "/ui/templates")
	a.Run(0, "apply", a.File("library.yaml", library))
	a.Run(0, "submit", "--from", "template/deploy", "--name", "ended", "-p", "reason=none", "--wait")
	a.Submit(fmt.Sprintf(approval, "waiting"))
	b.click("a.name", "deploy")
	b.sees("tbody tr:only-child", "ended")

	typeTime := func(name string, offset time.Duration) {
		b.until(fmt.Sprintf(`(e => (e.value = %q, e.dispatchEvent(new Event("input", {bubbles: true}))))(document.querySelector("input[name=%s]"))`,
			time.Now().Add(offset).Format("2006-01-02T15:04"), name))
	}
	b.visit("/ui/workflows")
	b.counts(2, "tbody tr")
	typeTime("until", -time.Hour)
	b.sees(".empty", "No workflow matches")
	typeTime("until", time.Hour)
	b.counts(2, "tbody tr")
	b.choose("select[name=time]", "finished")
	b.sees("tbody tr:only-child", "ended")

	a.Run(0, "system", "gc")
	b.click(".tabs a", "Archive")
	b.sees("tbody tr:only-child", "ended")
	typeTime("since", 30*time.Minute)
	b.sees(".empty", "No workflow matches")
}

func TestALinkToAnEvictedWorkflowSaysWhenAndWhy(t *testing.T) {
	a, b := dev(t, "/ui/workflow/default/old", "-archive-count", "1")
	a.Submit(fmt.Sprintf(approval, "old"))
	uid := a.Get("old").Metadata.UID
	a.Submit(fmt.Sprintf(approval, "new"))
	a.Run(0, "terminate", "old")
	a.Run(0, "system", "gc")
	b.sees(".trail", "Archive")
	a.Run(0, "terminate", "new")
	a.Run(0, "system", "gc")
	b.sees(".empty", "no longer kept", "old (Failed) was evicted", "-archive-count")
	for _, link := range []string{"/ui/workflow/default/old", "/ui/archive/default/" + uid} {
		b.visit(link)
		b.sees(".empty", "no longer kept", "old (Failed) was evicted", "-archive-count")
	}
}
