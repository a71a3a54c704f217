package scheduler_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// endWithTails ends each waiting task with the code, and a tail of the size. It returns the sizes of the tails that the workflow "w" then has.
func (s *story) endWithTails(code, size int) (sizes []int) {
	tail := &structs.LogTail{Lines: []structs.TailLine{{Text: strings.Repeat("x", size-structs.TailLineBytes)}}}
	for _, a := range s.world.Allocations() {
		s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now, End: &structs.TaskEnd{ExitCode: &code, LogTail: tail}}})
	}
	for step := range s.world.View().Steps(s.header("w").ID, structs.TopSeq) {
		if step.LogTail != nil {
			sizes = append(sizes, step.LogTail.Bytes())
		}
	}
	return sizes
}

func TestOnlyFailuresKeepLogTailsAndWithinTheirLimits(t *testing.T) {
	full, short := limits.LogTailBytes.Max, limits.ShortLogTailBytes.Max
	limittest.Lower(t, &limits.WorkflowLogTailBytes, 2*full)
	s := newStory(t, plain)
	s.do(s.load(bigWorkflow("w", "steps: [[{name: a, template: wait, withSequence: {count: 4}}]]"))...)
	for _, run := range []struct {
		code, size int
		want       []int
	}{
		{1, full, []int{full, full, short, short}},
		// A retry gives back the room of the tails that it resets.
		{1, full + 1, []int{full, full, short, short}},
		{1, full / 2, []int{full / 2, full / 2, full / 2, full / 2}},
		{0, full, nil},
	} {
		if got := s.endWithTails(run.code, run.size); !slices.Equal(got, run.want) {
			t.Errorf("exit code %d with %d bytes: kept %v, want %v", run.code, run.size, got, run.want)
		}
		s.do(msg.RetryEvent{WorkflowRef: structs.WorkflowRef{Namespace: sim.Namespace, Name: "w"}})
	}
}
