package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

func TestTheCommandsOfThePageOnArgo(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	r := &reader{Shell: a.Shell, t: t}
	r.File("variables", "")
	for _, folder := range []string{"examples", "my-workflows"} {
		if err := os.CopyFS(filepath.Join(r.Dir, folder), os.DirFS(harness.Path("examples"))); err != nil {
			t.Fatal(err)
		}
	}
	for _, b := range codeBlocks(t, "start/coming-from-argo.md") {
		if b.language != "sh" {
			continue
		}
		script := strings.ReplaceAll(b.text, "127.0.0.1:2746", a.Address)
		switch {
		case !strings.HasPrefix(script, "argo "):
			r.sh(0, script)
		case os.Getenv("ARGO_CLI") == "":
			t.Log("set ARGO_CLI to the path of an argo binary to run the page's argo commands too")
		default:
			r.sh(0, `argo() { '`+os.Getenv("ARGO_CLI")+`' "$@"; }`+"\n"+script).Prints("hello-", "NAME", "Succeeded", "STEP")
		}
	}
}
