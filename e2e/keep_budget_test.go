package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

func TestDeletingAKeyedArtifactMakesRoomForTheTaskThatWasRefused(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t, "-keep-budget", "1Mi", "-name", "n")
	save := func(namespace, key string, bytes int) string {
		path := filepath.Join(t.TempDir(), "data")
		task := script("main", fmt.Sprintf("head -c %d /dev/urandom > %s", bytes, path), fmt.Sprintf("outputs: {artifacts: [{name: data, path: %s, s3: {key: %s}}]}", path, key))
		return a.Submit(workflow("", task), "-n", namespace)
	}
	awaitStatus := func(text string) {
		harness.Until(t, "the node shows "+text, func() bool { return strings.Contains(a.Run(0, "node", "status", "n").Stdout, text) })
	}
	a.Run(0, "wait", save("default", "reports/large", 2<<20))
	awaitStatus("of a keep budget of 1Mi: claims 0, keyed artifacts 2")

	refused := save("default", "reports/later", 1)
	harness.Until(t, "why names the budget", func() bool { return strings.Contains(a.Run(0, "why", refused).Stdout, "weir artifact delete") })
	a.Run(0, "wait", "-n", "other", save("other", "small", 1))
	a.Run(0, "artifact", "list").Prints("reports/large", "2", "n").Lacks("small")
	if all := harness.JSON[[]api.KeyedArtifact](a.Run(0, "artifact", "list", "-A", "-o", "json")); len(all) != 2 || all[1].Namespace != "other" || all[1].Node != "n" {
		t.Errorf("all namespaces have %+v", all)
	}

	a.Run(1, "artifact", "delete", "small").Says(`no artifact under the key "small" in namespace default`)
	a.Run(0, "artifact", "delete", "reports/large").Prints("artifact reports/large deleted")
	a.Run(0, "wait", refused)
	a.Run(0, "artifact", "list", "-o", "name").Is("reports/later\n")
	a.Run(0, "operator", "check")
}
