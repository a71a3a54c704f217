package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weirflow/weir/e2e/harness"
)

// gated has a step that waits at a gate, and then one that fails unless its parameter is changed.
const gated = `metadata: {name: gated}
spec:
  entrypoint: main
  arguments: {parameters: [{name: code, value: "3", enum: ["0", "3"]}]}
  templates:
    - name: main
      dag:
        tasks:
          - {name: first, template: hold}
          - {name: second, template: leave, depends: first, arguments: {parameters: [{name: got, value: "{{tasks.first.outputs.result}}"}]}}
    - name: hold
      container: {command: [sh, -c, 'echo before the gate; read -r _ < $DIR/gate; echo after it; echo kept > note']}
      outputs: {artifacts: [{name: note, path: note, archive: {none: {}}}]}
    - name: leave
      inputs: {parameters: [{name: got}]}
      container: {command: [sh, -c, 'echo leaving with {{workflow.parameters.code}}; exit {{workflow.parameters.code}}']}
`

func TestSubmitWatchReadAndRetry(t *testing.T) {
	a, b := dev(t, "/")
	gate, file := a.Gate("gate"), strings.ReplaceAll(gated, "$DIR", a.Dir)
	b.sees(".empty", "No workflows yet")
	b.click("a", "New workflow")
	b.fill("textarea", strings.Replace(file, "template: hold", "template: hodl", 1))
	b.sees(".findings li", "Line 9", `"hodl"`)
	b.click(".findings button", "Line 9")
	b.until(`(e => e.value.slice(e.selectionStart, e.selectionEnd).includes("hodl"))(document.activeElement)`)
	b.fill("textarea", file)
	b.sees(".findings li", "No faults")
	b.click("button", "Submit")

	b.sees(".box", "first", "Running")
	b.sees(".box", "second", "Not reached")
	b.counts(1, ".edges path")
	b.click(".box a", "first")
	b.sees(".panel .logs", "before the gate")
	gate.Pass(1)
	b.sees(".panel .logs", "after it")
	b.sees(".box", "first", "Succeeded")
	b.sees(".panel a[download]", "note")
	if got := eval[string](b, `fetch(document.querySelector("a[download]").href).then(async r => r.headers.get("Content-Security-Policy") + await r.text())`); got != "sandbox; default-src 'none'kept\n" {
		t.Errorf("the artifact came as %q", got)
	}

	b.click(".box a", "second", "Failed")
	b.sees(".panel", "exit code 3", "Inputs", "got", "after it", "leaving with 3")
	b.click("button", "Retry")
	b.choose("dialog select", "0")
	b.click("dialog button", "Retry")
	b.sees(".heading .badge", "Succeeded")
	b.sees(".panel .logs", "leaving with 0")
	b.click(".tabs a", "Details")
	b.sees(".details", "Retries", "code=0")

	// The address is the whole view.
	b.do(chromedp.Reload())
	b.sees(".details", "Retries")
	b.sees(".panel h2", "second")
	b.click(".tabs a", "Logs")
	b.sees(".all-logs .line", "first", "before the gate")
}

const approval = `metadata: {name: %s}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: ask, template: ask, withItems: ["a,b=c"]}]
    - name: ask
      suspend: {}
      inputs: {parameters: [{name: size, default: small, enum: [small, large], description: How much}]}
      outputs: {parameters: [{name: size, valueFrom: {supplied: {}}}]}
`

func TestApprovingByKeyboard(t *testing.T) {
	a, b := dev(t, "/ui/workflow/default/w")
	b.sees(".empty", "There is no workflow w")
	a.Submit(fmt.Sprintf(approval, "w"))
	b.sees(".panel", "stuck until a person acts")
	b.sees(".box", "Waits for a person")
	for tabs := 0; !eval[bool](b, `document.activeElement.matches(".box:not(.frame) a")`); tabs++ {
		b.press(kb.Tab)
		if tabs > 40 {
			t.Fatal("Tab never reaches the step")
		}
	}
	b.press(kb.Enter)
	b.sees(".panel", "Approval", "How much")
	for tabs := 0; !eval[bool](b, `document.activeElement.matches("select")`); tabs++ {
		b.press(kb.Tab)
		if tabs > 5 {
			t.Fatal("the step's panel did not take the focus")
		}
	}
	b.press("l" + kb.Tab + kb.Enter)
	b.sees(".heading .badge", "Succeeded")
	b.sees(".panel", "Outputs", "large")
}

func TestSteering(t *testing.T) {
	a, b := dev(t, "/ui/workflow/default/w")
	a.Submit(fmt.Sprintf(approval, "w"))
	b.click("button", "Suspend")
	b.sees(".heading .badge", "Suspended")
	b.click("button", "Resubmit")
	b.click("dialog button", "Resubmit")
	b.sees("h1", "w-")
	b.click("button", "Terminate")
	b.click("dialog button", "Terminate")
	b.sees(".panel", "It failed", "Terminate")

	b.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	b.sees(".heading .badge", "Suspended")
	b.click("button", "Stop")
	b.click("dialog button", "Cancel")
	b.counts(0, "dialog")
	b.click("button", "Stop")
	b.click("dialog button", "Stop")
	b.sees(".panel", "It failed", "Stop")

	a.Run(0, "system", "gc")
	b.until(`location.pathname.startsWith("/ui/archive/")`)
	b.sees(".box", "ask", "Failed")
	b.click("button", "Retry")
	b.click("dialog button", "Retry")
	b.sees(".box", "Waits for a person")
	b.click(".box:not(.frame) a", "ask")
	b.click("button", "Reject")
	b.sees(".heading .badge", "Failed")
}

const flaky = `kind: ConfigMap
metadata: {name: limits}
data: {pool: "1"}
---
metadata: {name: flaky}
spec:
  entrypoint: main
  templates:
    - name: main
      steps: [[{name: try, template: try, withItems: [a, b, c, d]}]]
    - name: try
      retryStrategy: {limit: 3, backoff: {duration: 6h}}
      synchronization: {semaphores: [{configMapKeyRef: {name: limits, key: pool}}]}
      container: {command: [sh, -c, 'read -r _ < $DIR/gate; exit 1']}
`

func TestEachItemSaysWhyItWaitsAndALimitCanBeChanged(t *testing.T) {
	a, b := dev(t, "/ui/workflow/default/flaky")
	a.Gate("gate").Pass(1)
	a.Submit(flaky)
	b.sees(".box", "try(0:a)", "Backoff", "next try in ")
	b.sees(".box", "try(1:b)", "Running")
	b.sees(".box", "try(2:c)", "Waits for lock", "1st in line")
	b.sees(".box", "try(3:d)", "Waits for lock", "2nd in line")
	b.sees(".panel .wait", "try(2:c)", "limits/pool", "try(1:b)")

	b.click(".tabs a", "Timeline")
	for _, kind := range []string{"backoff", "lock", "running"} {
		b.sees(".track [data-kind=" + kind + "]")
	}
	b.click(".lane a", "try(0:a)")
	b.sees(".panel", "Backoff", "The last attempt failed", "exit code 1", "Attempts", "try(0:a)(0)", "Failed")

	b.click("nav a", "Locks")
	b.sees(".lock", "limits/pool", "1 of 1 held")
	b.sees(".lock .columns > :last-child tbody tr:first-child", "1", "try(2:c)")
	b.fill(".lock input", "2")
	b.press(kb.Enter)
	b.sees(".lock", "2 of 2 held")
	b.click(".lock .columns > :last-child a", "try(3:d)")
	b.sees(".panel .wait", "Waits for lock", "1st in line")
	a.Run(0, "terminate", "flaky")
}

func TestALargeLoopFolds(t *testing.T) {
	a, b := dev(t, "/ui/workflow/default/wide")
	a.Submit(`metadata: {name: wide}
spec:
  entrypoint: main
  templates:
    - {name: main, steps: [[{name: each, template: wait, withSequence: {count: 10000}}]]}
    - {name: wait, suspend: {}}`)
	b.sees(".box.folded", "each", "0/10,000 done")
	b.counts(1, ".box")
	b.click(".box a", "each")
	b.counts(20, ".panel .steps li")
	b.click(".panel a", "More")
	b.sees(".panel .steps li", "each(20:20)")

	b.click(".box a", "Unfold each")
	b.sees(".box", "each(99:99)")
	width := `document.querySelector(".sheet").getBoundingClientRect().width`
	before := eval[float64](b, width)
	b.click("button", "Zoom in")
	b.until(fmt.Sprintf("%s > %f", width, before*1.2))
	top := eval[float64](b, `document.querySelector(".graph").scrollTop`)
	b.do(chromedp.DragAndDropXY(500, 700, 500, 400, 5))
	b.until(fmt.Sprintf(`document.querySelector(".graph").scrollTop > %f`, top+200))
	b.sees(".panel h2", "each")
	b.counts(0, ".panel h2", "each(")
	b.click("button", "Fit the whole graph")
	b.until(`(e => e.scrollHeight <= e.clientHeight + 1)(document.querySelector(".graph"))`)
}

func TestLinksLeadWhereTheySay(t *testing.T) {
	a, b := dev(t, "/ui/workflow/default/two")
	a.Submit(`metadata: {name: two}
spec:
  entrypoint: main
  templates:
    - name: main
      dag: {tasks: [{name: left, template: wait, withSequence: {count: 30}}, {name: right, template: wait, withSequence: {count: 30}}]}
    - {name: wait, suspend: {}}`)
	b.click(".box a", "left")
	b.click(".panel a", "Failed")
	b.sees(".panel", "None.")
	b.click(".box a", "right")
	b.sees(".panel .steps li", "right(0:0)")
	b.click(".box a", "right")
	b.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	b.sees(".panel h2", "left")

	a.Submit("metadata: {name: one}\nspec: {entrypoint: t, templates: [{name: t, suspend: {}}]}")
	b.visit("/ui/workflow/default/one")
	b.click(".panel .wait a", "one")
	b.sees(".panel button", "Approve")
	b.click("button", "Suspend")
	b.sees("button:focus", "Resume")
	b.click("button", "Resume")
	b.sees("button:focus", "Suspend")
	b.sees(".panel button", "Approve")
}

func TestTheOutcomeListsTheFailuresThatCount(t *testing.T) {
	a, b := dev(t, "/ui/workflow/default/w")
	a.Submit(`metadata: {name: w}
spec:
  entrypoint: main
  templates:
    - name: main
      steps: [[{name: mended, template: mended}, {name: lost, template: lost}, {name: each, template: bare, withSequence: {count: 30}}]]
    - {name: mended, retryStrategy: {limit: 1}, container: {command: [test, "{{retries}}", "=", "1"]}}
    - {name: lost, retryStrategy: {limit: 2}, container: {command: ["false"]}}
    - {name: bare, container: {command: ["false"]}}`)
	b.sees(".panel", "child 'lost' failed", "Failed steps", "lost(2)")
	b.counts(1, ".panel .wait", "lost")
	b.counts(0, ".panel .wait", "mended")
	b.click(".panel a", "See all", "that failed")
	b.counts(20, ".panel .steps li", "Failed")
}

func TestALogSaysWhereItIsCut(t *testing.T) {
	a, b := dev(t, "/ui/workflow/default/w?tab=logs")
	a.Submit(`{metadata: {name: w}, spec: {entrypoint: t, templates: [{name: t, container: {command: [printf, '%05000d\n', "1"]}}]}}`)
	b.sees(".line", "0… (5,000 characters)")
}

func TestALogGoesOnAfterTheAgentRestarts(t *testing.T) {
	start(t)
	a := harness.Dev(t, "-data-dir", t.TempDir())
	b := open(t, "http://"+a.Address, "/ui/workflow/default/w?tab=logs")
	a.Submit(`metadata: {name: w}
spec:
  entrypoint: main
  templates:
    - {name: main, steps: [[{name: one, template: say}], [{name: wait, template: wait}], [{name: two, template: say}]]}
    - {name: say, container: {command: [echo, hello]}}
    - {name: wait, suspend: {}}`)
	b.sees(".line", "one", "hello")
	b.sees(".panel", "Waits for a person")
	a.Stop()
	b.sees(".outage")
	a.Restart()
	a.Run(0, "resume", "w")
	b.sees(".line", "two", "hello")
	b.counts(2, ".line")
	b.counts(0, ".outage")
}
