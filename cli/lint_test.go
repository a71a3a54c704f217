package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/spec/manifest"
)

func TestCompatJudgesAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"library.yaml": "kind: WorkflowTemplate\nmetadata: {name: lib}\nspec: {entrypoint: a, templates: [{name: a, container: {image: a}}]}",
		"near.yml":     "metadata: {name: near}\nspec:\n  workflowTemplateRef: {name: lib}\n  podGC: {strategy: OnPodSuccess}",
		"role.yaml":    "kind: Role",
		"notes.txt":    "not a manifest",
	} {
		equal(t, nil, os.WriteFile(name, []byte(text), 0o600))
	}
	lint := func(args string, code int) (stdout, stderr string) {
		t.Helper()
		var out, complaint strings.Builder
		equal(t, code, Main(strings.Fields("lint "+args), nil, &out, &complaint))
		return out.String(), complaint.String()
	}

	out, summary := lint("--compat .", command.ExitFailed)
	equal(t, `✔ library.yaml: runs as is
✔ near.yml: runs as is, except for
    4:3     ignored  podGC: there are no pods
✖ role.yaml: does not run
    1:7     refused  the kind Role: only Kubernetes has a use for it; leave it out
`, out)
	equal(t, "3 files: 1 as-is, 1 ignored, 1 refused\n", summary)

	out, _ = lint("--compat -o name . absent.yaml", command.ExitFailed)
	equal(t, "absent.yaml\nrole.yaml\n", out)

	var files []manifest.Compatibility
	out, _ = lint("--compat -o json library.yaml near.yml", command.ExitDone)
	equal(t, nil, json.Unmarshal([]byte(out), &files))
	equal(t, []manifest.Finding{{Verdict: manifest.Ignored, Field: "podGC", Line: 4, Column: 3, Reason: "there are no pods"}}, files[1].Findings)

	lint("--compat near.yml", command.ExitFailed)
	lint("--compat job.hcl", command.ExitUsage)
}
