package graph

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weirflow/weir/structs"
)

func TestCollidingIDsAreToldApart(t *testing.T) {
	steps := []*structs.Step{{Seq: structs.TopSeq, Hidden: true}}
	seen := map[string]string{}
	for i := 0; len(steps) == 1; i++ {
		path := fmt.Sprintf("[0].a(%d:%d)", i, i)
		id := structs.ArgoID("w", path)
		if earlier, ok := seen[id]; ok {
			steps = append(steps, &structs.Step{Seq: 5, Parent: structs.TopSeq, Path: earlier}, &structs.Step{Seq: 6, Parent: structs.TopSeq, Path: path})
		}
		seen[id] = path
	}
	g, argo := New(&structs.Workflow{Name: "w"}, slices.Values(steps), nil), structs.ArgoID("w", steps[1].Path)
	if first, second := g.Node(steps[1]).ID, g.Node(steps[2]).ID; first != argo || second != argo+"-6" {
		t.Errorf("two steps with the ID %s got %s and %s", argo, first, second)
	}
}
