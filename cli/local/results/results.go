// Package results writes what the workflows of `weir run` have left: a Folder of outputs and logs, and a JUnit report. Both take a Run.
package results

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/weirflow/weir/api"
)

// Run is a workflow as it ended, or as far as it came.
type Run struct {
	// Name is the one in its file, which unlike a generated name is the same in every run.
	Name     string
	Workflow *api.Workflow
	// Steps are in the order of their numbers, so a parent comes before its children.
	Steps []api.Step
}

// groupIndex matches the [0] of a step group. It also matches a loop item's label as a whole, so that a [0] inside that stays.
var groupIndex = regexp.MustCompile(`\([^()]*\)|\[\d+\]`)

// label names a step by the entrypoint and the calls that lead to it, as in main.test(0:linux).
// Unlike the step's own name, that does not change with the workflow's name or when a step group is added.
func (r *Run) label(step string) string {
	root := "main"
	if len(r.Steps) > 0 {
		root = cmp.Or(r.Steps[0].Template, root)
	}
	return root + groupIndex.ReplaceAllStringFunc(strings.TrimPrefix(step, r.Workflow.Metadata.Name), func(match string) string {
		if match[0] == '[' {
			return ""
		}
		return match
	})
}

var unsafe = regexp.MustCompile(`[^A-Za-z0-9._()-]|^\.`)

// fileNames gives out the names within one folder. They differ even on a file system that ignores case.
type fileNames map[string]int

// take returns a safe and unused name for a label.
func (f fileNames) take(label string) string {
	const longest = 120
	name := unsafe.ReplaceAllString(label, "_")
	if len(name) > longest || name == "" {
		sum := sha256.Sum256([]byte(label))
		name = fmt.Sprintf("%.*s-%x", longest-9, name, sum[:4])
	}
	key := strings.ToLower(name)
	f[key]++
	if f[key] > 1 {
		return fmt.Sprintf("%s~%d", name, f[key])
	}
	return name
}
