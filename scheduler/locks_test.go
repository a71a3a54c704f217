package scheduler_test

import (
	"testing"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/structs"
)

// The lock is the retry step's, which gives it back only after the visit to its attempt, and after the plan's grants.
func TestALockIsGrantedAfterItsHoldersTaskCannotBeRendered(t *testing.T) {
	s := newStory(t, func(*sim.World) {})
	const mutex = "synchronization: {mutex: {name: m}}, "
	events := s.load(bigWorkflow("broken", mutex+"retryStrategy: {limit: 0}, container: {command: [echo], envFrom: [{secretRef: {name: absent}}]}"))
	s.do(append(events, s.load(bigWorkflow("next", mutex+"container: {command: [wait]}"))...)...)
	if broken := s.world.View().WorkflowByName(structs.WorkflowRef{Namespace: sim.Namespace, Name: "broken"}); broken.Phase != structs.PhaseError {
		t.Errorf("the first workflow is %s", broken.Phase)
	}
	s.allocation("next")
}
