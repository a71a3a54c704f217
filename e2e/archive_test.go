package e2e

import (
	"regexp"
	"strconv"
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
	a.Run(1, "logs", name).Says("archive")
	a.Run(1, "wait", name).Prints("Failed")
	a.Run(0, "archive", "list").Prints(name, "Failed", uid)
	a.Run(0, "archive", "get", uid).Prints("Failed (archived)", "mode=bad", "✔ first", "✖ second")

	a.Run(1, "archive", "resubmit", uid, "--memoized", "--wait")
	a.Run(0, "archive", "retry", name, "-p", "mode=good", "--wait")
	assertLedger(t, a, "first", "second bad", "second bad", "second good")
	a.Run(0, "archive", "list").Is("")
	a.Run(0, "get", uid).Prints(name, "Succeeded").Lacks("archived")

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
