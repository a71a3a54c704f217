package rpc

import (
	"fmt"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// onlyOn says what a node has of which there is no other copy.
func onlyOn(view *state.View, node *structs.Node) (warnings []string) {
	var workflows, claims []string
	held := func(a structs.Artifact) bool { return a.Held != nil && a.Held.Node == node.ID && !a.Deleted }
	for w := range view.Workflows(structs.AllNamespaces, 0) {
		for step := range view.Steps(w.ID, structs.EntrySeq) {
			if slices.ContainsFunc(step.OutputArtifacts, held) {
				workflows = append(workflows, w.Namespace+"/"+w.Name)
				break
			}
		}
	}
	for claim := range state.All[*structs.Claim](view.Reader) {
		if claim.Node == node.ID {
			claims = append(claims, claim.Name)
		}
	}
	if len(workflows) > 0 {
		warnings = append(warnings, fmt.Sprintf("only %s has the artifacts of %s; while its agent is away, no step and no `weir cp` can read them", node.Name, some(workflows, "workflow")))
	}
	if len(claims) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s is on %s, so the tasks that mount it wait for the end of the drain", some(claims, "volume claim"), node.Name))
	}
	return warnings
}

func some(names []string, noun string) string {
	if len(names) == 1 {
		return "the " + noun + " " + names[0]
	}
	return fmt.Sprintf("the %s %s (and %d more)", noun, names[0], len(names)-1)
}
