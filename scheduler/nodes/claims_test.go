package nodes_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// expectGuard checks the error that each live task has for a missing claim. With "" they may make its folder.
func (f fleet) expectGuard(tasks int, want string) {
	f.t.Helper()
	if got := len(f.Allocations()); got != tasks {
		f.t.Fatalf("%d tasks are live", got)
	}
	for _, a := range f.Allocations() {
		if got := a.Task.Volumes[0].IfMissing; (got == "") != (want == "") || !strings.Contains(got, want) {
			f.t.Fatalf("a missing claim gives %q, want %q", got, want)
		}
	}
}

// refuseTask ends the first live task before it has started.
func (f fleet) refuseTask() {
	a := f.Allocations()[0]
	f.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, End: &structs.TaskEnd{At: f.Now, Error: "refused"}}})
}

func TestANodeMayMakeAClaimOnlyUntilATaskHasStartedWithIt(t *testing.T) {
	f := newFleet(t)
	f.join("n", inPool)
	f.submit("w", strings.Replace(twoStepsWithAClaim, "{name: one, template: task}", "{name: one, template: task, withItems: [a, b]}", 1))
	retry := msg.RetryEvent{WorkflowRef: structs.WorkflowRef{Namespace: "default", Name: "w"}}
	f.expectGuard(2, "")
	f.refuseTask()
	f.refuseTask()
	f.do(retry)
	f.expectGuard(2, "")
	f.endTask()
	f.endTask()
	f.expectGuard(1, "is gone from the node n. Put that back and retry. To run all steps again: weir retry w")

	f.refuseTask()
	f.do(retry)
	f.expectGuard(1, "the volume claim work")
	f.refuseTask()
	retry.RestartSuccessful, retry.Selector = true, "displayName=two"
	f.do(retry)
	f.expectGuard(1, "the volume claim work")
	f.refuseTask()
	retry.Selector = "id=w"
	f.do(retry)
	f.expectGuard(2, "")
}

func TestAPersistentClaimIsGuardedInLaterWorkflows(t *testing.T) {
	f := newFleet(t, "n")
	apply, err := f.Load([]byte("kind: PersistentVolumeClaim\nmetadata: {name: cache}\nspec: {}"))
	if err != nil {
		t.Fatal(err)
	}
	const spec = `volumes: [{name: v, persistentVolumeClaim: {claimName: cache}}], templates: [{name: main, container: {command: [x], volumeMounts: [{name: v, mountPath: /v}]}}]`
	f.do(apply...)
	f.submit("first", spec)
	f.expectGuard(1, "")
	f.endTask()
	f.submit("second", spec)
	f.expectGuard(1, "weir claim delete cache -n default")
	f.refuseTask()
	f.do(msg.DeleteObjectEvent{ObjectRef: msg.ObjectRef{Kind: "PersistentVolumeClaim", Namespace: "default", Name: "cache"}})
	f.do(apply...)
	f.submit("third", spec)
	f.expectGuard(1, "")
}
