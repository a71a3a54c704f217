package view

import (
	"fmt"
	"testing"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestCollidingIDsAreToldApart(t *testing.T) {
	detail := &msg.WorkflowDetail{Header: &structs.Workflow{Name: "w"}}
	seen := map[string]string{}
	for i := 0; detail.Steps == nil; i++ {
		path := fmt.Sprintf("[0].a(%d:%d)", i, i)
		id := structs.ArgoID("w", path)
		if earlier, ok := seen[id]; ok {
			detail.Steps = []*structs.Step{{Seq: 5, Path: earlier}, {Seq: 6, Path: path}}
		}
		seen[id] = path
	}
	argo := structs.ArgoID("w", detail.Steps[0].Path)
	if ids := argoIDs(detail); ids[5] != argo || ids[6] != argo+"-6" {
		t.Errorf("two steps with the ID %s got %v", argo, ids)
	}
}
