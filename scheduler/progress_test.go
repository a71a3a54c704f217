package scheduler_test

import (
	"testing"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestOwnProgressReachesTheWorkflow(t *testing.T) {
	s := newStory(t, plain)
	tell := func(step, progress string) {
		a := s.allocation(step)
		s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now, Progress: progress}})
	}
	expect := func(name, want string) {
		t.Helper()
		status := s.get(s.header(name)).Status
		if got := [...]string{status.Progress, status.Nodes[name].Progress, view.Summary(s.header(name), nil).Progress}; got != [...]string{want, want, want} {
			t.Errorf("the workflow, its entrypoint and its line in a list have %v, want %s", got, want)
		}
	}
	s.do(s.load(bigWorkflow("w", "steps: [[{name: a, template: wait}, {name: b, template: wait}, {name: c, template: ok}]]"))...)
	s.runTasks()
	expect("w", "1/3")
	tell(".a", "25/100")
	tell(".b", "1/4")
	expect("w", "27/105")
	tell(".a", "5/10")
	tell(".a", "nonsense")
	expect("w", "7/15")
	s.do(s.end(s.allocation(".a"), 0, ""), s.end(s.allocation(".b"), 1, ""))
	expect("w", "12/15")

	ref := s.header("w").Ref()
	s.do(s.memoized(ref, "copy", nil))
	expect("copy", "11/12")
	s.do(msg.RetryEvent{WorkflowRef: ref})
	expect("w", "11/12")
}
