package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

func TestTheArchiveKeepsAWorkflowReadableAndRetryable(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(fixable)
	a.Run(1, "wait", name)
	uid := a.Get(name).Metadata.UID
	a.Run(0, "system", "gc")

	a.Run(0, "list").Is("")
	for _, key := range []string{name, uid, "@latest"} {
		a.Run(0, "get", key).Prints(uid, "Failed (archived)", "✔ first", "✖ second")
		a.Run(0, "why", key).Prints("has finished as Failed", "it is in the archive", "Step second failed")
		a.Run(1, "watch", key).Prints("✖ second", "Failed (archived)")
	}
	a.Run(1, "stop", name).Says("is in the archive, so there is nothing to stop", "weir get "+name)
	a.Run(1, "delete", name).Says("was not deleted", "weir archive delete "+uid)
	a.Run(0, "logs", name).Prints("second bad")
	a.Run(1, "wait", name).Prints("Failed")
	a.Run(0, "archive", "list").Prints(name, "Failed", uid)
	a.Run(0, "archive", "get", uid).Prints("Failed (archived)", "mode=bad", "✔ first", "✖ second")

	a.Run(1, "archive", "resubmit", uid, "--memoized", "--wait")
	a.Run(0, "archive", "retry", name, "-p", "mode=good", "--wait")
	assertLedger(t, a, "first", "second bad", "second bad", "second good")
	a.Run(0, "archive", "list").Is("")
	a.Run(0, "get", uid).Prints(name, "Succeeded").Lacks("archived")
	a.Run(1, "retry", uid).Says(name + " is Succeeded")

	a.Run(0, "system", "gc")
	a.Run(0, "archive", "delete", name)
	a.Run(1, "archive", "get", uid).Says("not found")
}

func TestWaitingEndsWithTheOutcomeOfAWorkflowThatIsArchivedAtOnce(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	for code, phase := range []api.Phase{api.Succeeded, api.Failed} {
		file := a.File("fleeting.yaml", workflow("ttlStrategy: {secondsAfterCompletion: 0}", script("main", "echo said; exit "+strconv.Itoa(code))))
		a.Run(code, "submit", file, "--watch").Prints("STEP", string(phase)).Lacks("warning", "error:")
		w := harness.JSON[api.Workflow](a.Run(code, "submit", file, "--wait", "-o", "json"))
		if w.Status.Phase != phase || len(w.Status.Nodes) != 1 {
			t.Errorf("got %+v", w.Status)
		}
		a.Run(code, "wait", w.Metadata.Name).Prints(string(phase))
		a.Run(code, "run", "-driver", "raw_exec", file).Prints("said", string(phase))
	}
}

func TestRetentionMovesAndThenDropsTheOldest(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-retention-count", "1", "-archive-count", "1")
	for _, name := range []string{"old", "middle", "new"} {
		a.Submit(workflow("", script("main", "true")), "--name", name, "--wait")
	}
	harness.Until(t, "one workflow is left in each place", func() bool {
		return a.Run(0, "list", "-o", "name").Stdout == "new\n" && a.Run(0, "archive", "list", "-o", "name").Stdout == "middle\n"
	})
}

const heldJob = `job "night_shift" {
  type = "batch"
  group "crew" {
    count = 3
    task "work" {
      driver = "raw_exec"
      config {
        command = "sh"
        args    = ["-c", "echo $$ >> $DIR/pids; read -r _ < $DIR/gate"]
      }
    }
  }
}
`

var nomadIndex = regexp.MustCompile(`X-Nomad-Index: (\d+)`)

func TestGCWakesAQueryParkedOnAJob(t *testing.T) {
	t.Parallel()
	const path = "/v1/job/night_shift/allocations"
	a := harness.Dev(t)
	a.Gate("gate")
	file := a.File("job.hcl", heldJob)
	for round := 1; round <= 2; round++ {
		a.Run(0, "job", "run", file).Is("workflow night_shift submitted\n")
		pids := a.AwaitLines("pids", 3*round)
		a.Run(1, "job", "run", file).Says("night_shift")
		a.Run(0, "job", "stop", "night_shift").Prints("has stopped")
		a.AssertSettled("night_shift")
		awaitGone(t, pids)
		a.Run(0, "job", "stop", "night_shift")

		before := a.Run(0, "operator", "api", "-verbose", path)
		if n := len(harness.JSON[[]struct{}](before)); n != 3 {
			t.Fatalf("%d allocations: %s", n, before)
		}
		// The wait is longer than the harness's timeout, so a query that is not woken fails the test.
		parked := a.Start("operator", "api", path+"?wait=10m&index="+nomadIndex.FindStringSubmatch(before.Says("X-Nomad-Index").Stderr)[1])
		a.Submit(workflow("", script("main", "true")), "--wait")
		if parked.Exited() {
			t.Fatalf("another workflow woke the query: %s", parked.Wait(0))
		}
		a.Run(0, "system", "gc")
		parked.Wait(0)
		a.Run(0, "operator", "api", path).Is("[]\n")
		a.Run(0, "job", "stop", "night_shift").Prints("has stopped")
	}
}

func TestAJobsFaultsComeWithTheirPlaces(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	file := a.File("job.hcl", "job \"web\" {\n  type = \"service\"\n}\n")
	a.Run(1, "job", "run", file).Says("job.hcl:2:", "service", "nothing was done")
	a.Run(1, "lint", file).Prints("job.hcl:2:", "service")
}

// memoizedHandOver saves an artifact in a memoized step, and then fails in the step that reads it unless mode is good.
var memoizedHandOver = workflow("arguments: {parameters: [{name: mode, value: bad}]}",
	`{name: main, steps: [[{name: make, template: make}],
	  [{name: use, template: use, arguments: {artifacts: [{name: in, from: "{{steps.make.outputs.artifacts.out}}"}]}}]]}`,
	script("make", "echo made >> $DIR/ledger; echo figures > out",
		"outputs: {artifacts: [{name: out, path: out, archive: {none: {}}}]}", "memoize: {key: k, cache: {configMap: {name: cache}}}"),
	script("use", "cat $DIR/in >> $DIR/ledger; [ {{workflow.parameters.mode}} = good ]", "inputs: {artifacts: [{name: in, path: $DIR/in}]}"))

func TestTheArtifactsOfAnArchivedWorkflowLastUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	name := a.Submit(memoizedHandOver)
	a.Run(1, "wait", name)
	w := a.Get(name)
	a.Run(0, "system", "gc")

	a.Run(0, "cp", name, a.Dir, "--path", "copied")
	if got := a.Lines("copied/out"); !slices.Equal(got, []string{"figures"}) {
		t.Errorf("the artifact came as %q", got)
	}
	saved := harness.JSON[[]api.StoredArtifact](a.Run(0, "operator", "api", "/v1/archive/"+name+"/artifacts"))[0]
	for _, path := range []string{
		fmt.Sprintf("/v1/archive/%s/artifact?seq=%d&artifact=out", name, saved.Seq),
		"/artifacts/default/" + name + "/" + saved.StepID + "/out",
		"/artifacts-by-uid/" + w.Metadata.UID + "/" + saved.StepID + "/out",
		"/artifact-files/default/workflows/" + name + "/" + saved.StepID + "/outputs/out",
		"/artifact-files/default/archived-workflows/" + w.Metadata.UID + "/" + saved.StepID + "/outputs/out",
	} {
		a.Run(0, "operator", "api", path).Is("figures\n")
	}

	// A cache hit, a memoized resubmission and a retry all read it, and none makes it again.
	a.Submit(memoizedHandOver, "-p", "mode=good", "--wait")
	a.Run(0, "resubmit", name, "--memoized", "-p", "mode=good", "--wait")
	a.Run(0, "retry", name, "-p", "mode=good", "--wait")
	assertLedger(t, a, "made", "figures", "figures", "figures", "figures")

	a.Run(0, "system", "gc")
	a.Run(0, "archive", "delete", name)
	a.Submit(memoizedHandOver, "-p", "mode=good", "--wait")
	assertLedger(t, a, "made", "figures", "figures", "figures", "figures", "made", "figures")
}

func TestListsFilterByNameTemplateAndTime(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	a.Run(0, "apply", a.File("objects.yaml", tourObjects))
	for _, kind := range []string{"template", "cluster-template", "cron"} {
		a.Run(0, "submit", "--from", kind+"/w", "--name", "of-"+kind, "--labels", "team=data", "--wait")
	}
	for _, list := range []string{"list", "archive list"} {
		for filter, want := range map[string]string{
			"--name of-cron":                            "of-cron",
			"--template w":                              "of-cron of-template",
			"--template cron/w":                         "of-cron",
			"--template cluster-template/w":             "of-cluster-template",
			"--since 1h --limit 2":                      "of-cron of-cluster-template",
			"--until 1h":                                "",
			"--finished-since 2001-01-01 --prefix of-t": "of-template",
			"--finished-until 7d":                       "",
		} {
			if got := strings.Fields(a.Run(0, strings.Fields(list+" -o name "+filter)...).Stdout); strings.Join(got, " ") != want {
				t.Errorf("%s %s gave %q, want %q", list, filter, got, want)
			}
		}
		a.Run(0, "system", "gc")
	}
	again := a.Run(0, "resubmit", "of-cron", "-o", "name").Stdout
	a.Run(0, "list", "--template", "cron/w", "-o", "name").Is(again)
	a.Run(2, "list", "--since", "yesterday").Says("neither an age")
	a.Run(2, "list", "--name", "").Says("cannot be empty")
	a.Run(1, "list", "--template", "job/w").Says("cron/NAME")
}

func TestWhoeverAsksForAnEvictedWorkflowIsToldWhenAndWhy(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-archive-count", "1")
	a.Submit(workflow("", script("main", "true")), "--name", "old", "--wait")
	uid := a.Get("old").Metadata.UID
	a.Submit(workflow("", script("main", "true")), "--name", "new", "--wait")
	a.Run(0, "system", "gc")
	harness.Until(t, "one is evicted", func() bool { return a.Run(0, "archive", "list", "-o", "name").Stdout == "new\n" })

	told := []string{"workflow old (Succeeded) was evicted", " at 2", "-archive-count"}
	for _, key := range []string{"old", uid} {
		for _, verb := range []string{"get", "why", "logs", "watch", "wait", "retry", "resubmit", "stop", "delete", "archive get", "archive retry", "archive delete"} {
			a.Run(1, append(strings.Fields(verb), key)...).Says(told...)
		}
		a.Run(1, "cp", key, a.Dir).Says(told...)
	}
	paths := []string{
		"/api/v1/workflows/default/old", "/api/v1/workflows/default/old/log", "/api/v1/archived-workflows/" + uid, "/artifacts/default/old/old/out",
		"/artifacts-by-uid/" + uid + "/old/out", "/artifact-files/default/archived-workflows/" + uid + "/old/outputs/out",
	}
	for _, part := range []string{"", "/why", "/steps", "/step/2", "/graph", "/artifacts", "/artifact", "/logs"} {
		paths = append(paths, "/v1/workflow/old"+part, "/v1/archive/"+uid+part)
	}
	for _, path := range paths {
		if r := a.Run(1, "operator", "api", path); !strings.Contains(r.Stdout+r.Stderr, told[0]) {
			t.Errorf("%s does not tell of the eviction: %s", path, r)
		}
	}
	a.Run(1, "get", uid, "-n", "other").Says("not found").Lacks("evicted")
}
