package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

// fixable fails at its second step until the parameter mode is "good". Each run of a step is a line of the ledger.
var fixable = workflow("arguments: {parameters: [{name: mode, value: bad}]}",
	`{name: main, steps: [[{name: first, template: first}], [{name: second, template: second}]]}`,
	script("first", "echo first >> $DIR/ledger"),
	script("second", "echo second {{workflow.parameters.mode}} | tee -a $DIR/ledger; [ {{workflow.parameters.mode}} = good ]"))

func assertLedger(t *testing.T, a *harness.Agent, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, a.Lines("ledger")); diff != "" {
		t.Errorf("the ledger (-want +got):\n%s", diff)
	}
}

func TestRetryRerunsWhatFailedAndKeepsAHistory(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(fixable)
	a.Run(1, "wait", name).Says("Step second failed")
	a.Run(0, "why", name).Prints("finished as Failed", "Step second failed", "second bad")
	a.Run(1, "retry", name, "--wait").Says("Step second failed")
	a.Run(0, "retry", "@latest", "-p", "mode=good", "--log").Prints("is being retried", "second: second good", "Succeeded")
	a.Run(1, "retry", name).Says("Succeeded")
	a.Run(0, "retry", name, "--restart-successful", "--node-field-selector", "displayName=first", "--watch").Prints("2/2")

	assertLedger(t, a, "first", "second bad", "second bad", "second good", "first", "second good")
	a.Run(0, "get", name).Prints("mode=good", "Retries:", "1. ", "Failed", "2. ", `mode: "bad" → "good"`, "3. ", "Succeeded", "displayName=first")
}

func TestRetryRepeatsOnlyTheStepsThatUseTheParameterOrADaemon(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(workflow("arguments: {parameters: [{name: mode, value: bad}]}",
		`{name: main, steps: [[{name: server, template: server}], [{name: charge, template: charge}], `+
			`[{name: mail, template: mail, hooks: {exit: {template: note}}}, {name: client, template: client}]]}`,
		script("server", "echo $$$$ > $DIR/pid; exec sleep 600", "daemon: true"),
		script("charge", "echo charge {{workflow.parameters.mode}} >> $DIR/ledger"),
		script("mail", "echo {{workflow.name}} >> $DIR/mails"), script("note", "true"),
		script("client", "until kill -0 $(cat $DIR/pid); do sleep 0.01; done; echo client >> $DIR/ledger; [ {{workflow.parameters.mode}} = good ]")))
	a.Run(1, "wait", name)
	a.Run(1, "retry", name, "--restart-successful", "--node-field-selector", "templateName=note").Says("only steps of hooks", "mail.onExit")
	a.Run(0, "retry", name, "-p", "mode=good", "--wait")

	assertLedger(t, a, "charge bad", "client", "client")
	if mails := a.Lines("mails"); len(mails) != 1 {
		t.Errorf("the step beside the failed one ran %d times", len(mails))
	}
	a.Run(0, "operator", "check")
}

func TestRetryWarnsOfAParameterThatTheWorkflowLacks(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(fixable)
	a.Run(1, "wait", name)
	a.Run(1, "retry", name, "-p", "mood=good", "--wait").Says("warning: the workflow had no parameter mood")
}

func TestResubmitStartsAfreshOrFromWhatSucceeded(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(fixable)
	a.Run(1, "wait", name)
	a.Run(0, "resubmit", name, "--memoized", "-p", "mode=good", "--wait")
	again := harness.JSON[api.Workflow](a.Run(1, "resubmit", name, "--wait", "-o", "json"))
	if from := again.Metadata.Labels["workflows.argoproj.io/resubmitted-from-workflow"]; from != name || again.Metadata.Name == name {
		t.Errorf("%s comes from %q", again.Metadata.Name, from)
	}
	assertLedger(t, a, "first", "second bad", "second good", "first", "second bad")
}

func TestAHugeRetryReturnsBeforeItsResetAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	const items = 2000
	a := harness.Dev(t, "-data-dir", "data")
	name := a.Submit(workflow("arguments: {parameters: [{name: mended, value: 'false'}]}", fanOut(items),
		script("item", "{{workflow.parameters.mended}} && echo {{inputs.parameters.i}} >> $DIR/ledger", takesItem)))
	a.Run(1, "wait", name)

	// The API client is faster than the command, which lets the kill come before the reset ends.
	w, err := a.Client.Retry(t.Context(), name, api.RetryOptions{Parameters: []api.Parameter{{Name: "mended", Value: "true"}}})
	a.Process.Kill()
	if err != nil || w.Status.Phase != api.Running || !w.Status.Resetting {
		t.Fatalf("the answer did not come before the reset: %+v, %v", w, err)
	}
	a.Restart()
	a.Run(0, "operator", "check")
	a.Run(0, "wait", name).Prints(strconv.Itoa(items) + "/" + strconv.Itoa(items))

	ran := slices.Sorted(slices.Values(a.Lines("ledger")))
	if runs, distinct := len(ran), len(slices.Compact(ran)); runs != items || distinct != items {
		t.Errorf("%d items ran %d times in all, want %d once each", distinct, runs, items)
	}
	harness.Until(t, "the old files are removed", func() bool { return !strings.Contains(a.Run(0, "get", name).Stdout, "Cleaning") })
	a.Run(0, "get", name).Prints(`mended: "false" → "true"`).Lacks("Resetting")
}
