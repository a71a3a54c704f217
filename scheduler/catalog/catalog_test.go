package catalog_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestAClaimOutlastsTheTasksThatWaitForItsNode(t *testing.T) {
	world := sim.NewWorld()
	do := func(events ...msg.Event) msg.Outcome {
		t.Helper()
		outcomes, err := world.Do(events...)
		if err != nil {
			t.Fatal(err)
		}
		return outcomes[len(outcomes)-1]
	}
	file, err := world.Load([]byte(`{kind: PersistentVolumeClaim, metadata: {name: cache}, spec: {}}
---
metadata: {name: w}
spec:
  entrypoint: main
  volumes: [{name: v, persistentVolumeClaim: {claimName: cache}}]
  templates:
  - {name: main, steps: [[{name: first, template: use}], [{name: second, template: use}]]}
  - {name: use, container: {command: ["true"], volumeMounts: [{name: v, mountPath: /v}]}}
`))
	if err != nil {
		t.Fatal(err)
	}
	do(append(file, msg.RegisterEvent{Node: structs.Node{ID: "n", Name: "n", Abilities: sim.Able, MaxTasks: 1}})...)
	end := structs.AllocationReport{ID: world.Allocations()[0].ID, StartedAt: world.Now, End: &structs.TaskEnd{At: world.Now, ExitCode: new(0)}}
	do(msg.DrainEvent{Node: "n"}, msg.ReportEvent{Node: "n", Report: end})

	remove := msg.DeleteObjectEvent{ObjectRef: msg.ObjectRef{Kind: spec.KindPersistentVolumeClaim, Namespace: sim.Namespace, Name: "cache"}}
	if refusal := do(remove).Err; refusal == nil || !strings.Contains(refusal.Error(), "workflow w waits") {
		t.Errorf("deleting the claim gave %v", refusal)
	}
	do(msg.ShutdownEvent{WorkflowRef: structs.WorkflowRef{Namespace: sim.Namespace, Name: "w"}, Strategy: structs.ShutdownStop})
	if refusal := do(remove).Err; refusal != nil {
		t.Errorf("with the workflow stopped, deleting the claim gave %v", refusal)
	}
}
