package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/harness"
)

// A block of YAML is a file of the repository, and one of text has lines that the commands before it print.
func TestTheCommandsOfTheTestingPage(t *testing.T) {
	t.Parallel()
	r := &reader{Shell: harness.NewShell(t), t: t}
	r.File("variables", "")
	if err := os.CopyFS(filepath.Join(r.Dir, "examples"), os.DirFS(harness.Path("examples"))); err != nil {
		t.Fatal(err)
	}
	var last harness.Result
	for _, b := range codeBlocks(t, "workflows/testing-workflows.md") {
		switch b.language {
		case "sh":
			// The shell's -e does not act on a command that is negated.
			last = r.sh(0, "fails() { if \"$@\"; then return 1; fi; }\n"+strings.ReplaceAll(b.text, "! weir", "fails weir"))
		case "yaml":
			name := r.find(`\A# (\S+)\n`, b.text)
			if file, err := os.ReadFile(harness.Path(name)); err != nil || b.text != "# "+name+"\n"+string(file) {
				t.Errorf("the page differs from %s (%v)", name, err)
			}
		default:
			for line := range strings.Lines(b.text) {
				if !strings.Contains(last.Stdout+last.Stderr, strings.TrimSpace(line)) {
					t.Errorf("the page shows %q: %s", line, last)
				}
			}
		}
	}
}
