package scheduler_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestFailedArtifactGCIsShown(t *testing.T) {
	const body = `container: {command: [echo, x]}, outputs: {artifacts: [
    {name: a, path: /a, s3: {endpoint: store, bucket: b, key: a}, artifactGC: {strategy: OnWorkflowCompletion}},
    {name: b, path: /b, artifactGC: {strategy: OnWorkflowCompletion}}]}`
	answer := func(s *story, causes map[string]string) {
		for _, cleanup := range slices.Collect(s.world.View().Cleanups(nodeID)) {
			for _, a := range cleanup.Artifacts {
				// A node may say it twice.
				event := msg.CleanedEvent{Node: nodeID, Cleanup: cleanup.ID, Undeleted: causes[a.Name]}
				s.do(event, event)
			}
		}
	}
	for name, c := range map[string]struct {
		then      func(*story)
		deleted   []string
		condition string
	}{
		"none fails": {func(s *story) { answer(s, nil) }, []string{"a", "b"}, ""},
		"both fail": {
			func(s *story) { answer(s, map[string]string{"a": "access denied", "b": "read-only"}) },
			nil, "could not delete the artifact a of w: access denied (and 1 more)",
		},
		"archived before the answer": {
			func(s *story) {
				s.do(msg.CollectEvent{})
				answer(s, map[string]string{"a": "access denied"})
			},
			[]string{"b"}, "could not delete the artifact a of w: access denied",
		},
		"purged before the answer": {
			func(s *story) { s.do(msg.LeaveEvent{Node: nodeID}, msg.PurgeEvent{Node: nodeID}) },
			[]string{"b"}, "could not delete the artifact a of w: the node that was to delete it was purged",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, plain)
			s.do(s.load(bigWorkflow("w", body))...)
			s.runTasks()
			id := s.header("w").ID
			c.then(s)

			header := s.world.View().Workflow(id)
			whole, err := archive.Whole(s.world.View(), header)
			if err != nil {
				t.Fatal(err)
			}
			var deleted []string
			for _, a := range whole.Step(id, structs.EntrySeq).OutputArtifacts {
				if a.Deleted {
					deleted = append(deleted, a.Name)
				}
			}
			shown, err := view.Workflow(whole.Detail(header, true))
			if err != nil {
				t.Fatal(err)
			}
			var want []api.Condition
			if c.condition != "" {
				want = []api.Condition{{Type: api.ConditionArtifactGCError, Status: "True", Message: c.condition}}
			}
			if diff := cmp.Diff(c.deleted, deleted) + cmp.Diff(want, shown.Status.Conditions); diff != "" || header.Collecting != 0 {
				t.Errorf("with %d deletions unanswered: %s", header.Collecting, diff)
			}
		})
	}
}
