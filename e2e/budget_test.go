package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

// saving saves 700 kB that do not compress, so a budget of 1Mi has room for one such artifact.
func saving(t *testing.T, extra ...string) string {
	path := filepath.Join(t.TempDir(), "data")
	return script("make", "head -c 700000 /dev/urandom > "+path, append(extra, fmt.Sprintf("outputs: {artifacts: [{name: data, path: %s}]}", path))...)
}

// saveAndUse saves an artifact, waits to be resumed, and then hands the artifact to a task that exits with code.
func saveAndUse(t *testing.T, code int, extra ...string) string {
	return workflow("",
		`{name: main, steps: [[{name: make, template: make}], [{name: hold, template: hold}], [{name: take, template: take,`+
			` arguments: {artifacts: [{name: data, from: "{{steps.make.outputs.artifacts.data}}"}]}}]]}`,
		saving(t, extra...), `{name: hold, suspend: {}}`,
		script("take", fmt.Sprint("exit ", code), fmt.Sprintf("inputs: {artifacts: [{name: data, path: %s}]}", filepath.Join(t.TempDir(), "in"))),
	)
}

func awaitHold(a *harness.Agent, name string) {
	a.AwaitSteps(name, 1, func(s api.Step) bool { return s.Template == "hold" })
}

// saveAndAwaitEviction runs a workflow whose artifact exceeds the budget, and waits until some artifact has gone.
func saveAndAwaitEviction(t *testing.T, a *harness.Agent, evictions int) string {
	name := a.Submit(workflow("", `{name: main, steps: [[{name: make, template: make}]]}`, saving(t)))
	a.Run(0, "wait", name)
	harness.Until(t, "an artifact is evicted", func() bool {
		return strings.Contains(a.Run(0, "operator", "api", "/metrics").Stdout, fmt.Sprintf(`weir_client_evictions_total{kind="artifacts"} %d`, evictions))
	})
	return name
}

func TestAnArtifactIsEvictedOnlyOnceItsWorkflowHasFinished(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-disk-budget", "1Mi", "-name", "n")
	first := a.Submit(saveAndUse(t, 1))
	awaitHold(a, first)
	a.Run(1, "cp", saveAndAwaitEviction(t, a, 1), "newer").Says("was evicted at 20", "-disk-budget of 1Mi")
	a.Run(0, "resume", first)
	a.Run(1, "wait", first)
	a.Run(0, "get", first).Prints("exit code 1")

	a.Run(0, "cp", saveAndAwaitEviction(t, a, 2), "newest")
	a.Run(0, "retry", first)
	a.Run(1, "wait", first)
	a.Run(0, "get", first, "-o", "json").Prints("was evicted at 20", "-disk-budget of 1Mi")
	a.Run(0, "node", "status", "n").Prints("of a budget of 1Mi", "the artifacts of 2 tasks")
	a.Stop().Says("evicted artifacts to keep to -disk-budget: namespace=default tasks=1")
}

func TestACachesArtifactIsNotEvicted(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-disk-budget", "1Mi")
	for evictions := 1; evictions <= 2; evictions++ {
		name := a.Submit(saveAndUse(t, 0, "memoize: {key: k, cache: {configMap: {name: cache}}}"))
		awaitHold(a, name)
		a.Run(0, "resume", name)
		a.Run(0, "wait", name)
		saveAndAwaitEviction(t, a, evictions)
	}
}

func TestAMemoizedResubmissionKeepsTheArtifactsOfItsSource(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-disk-budget", "1Mi")
	source := a.Submit(saveAndUse(t, 0))
	awaitHold(a, source)
	a.Run(0, "stop", source)
	a.Run(1, "wait", source)
	again := strings.TrimSpace(a.Run(0, "resubmit", source, "--memoized", "-o", "name").Stdout)
	awaitHold(a, again)
	a.Run(1, "cp", saveAndAwaitEviction(t, a, 1), "newer").Says("was evicted")
	a.Run(0, "resume", again)
	a.Run(0, "wait", again)
}
