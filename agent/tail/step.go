package tail

import (
	"cmp"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/structs"
)

// taskID tells tasks apart. The steps of a workflow that the first release archived have no allocations.
type taskID struct {
	seq        structs.Seq
	allocation structs.AllocationID
}

// taskStep is what a stream keeps of a task's step. It is far smaller than the row, since a stream sorts all tasks before it sends any.
type taskStep struct {
	taskID
	node                         structs.NodeID
	name, displayName, podName   string
	startedAt, ranAt, finishedAt structs.Time
	// exited is set if the task has run and its node has reported its end.
	ended, exited bool
	tail          *structs.LogTail
	// archived is the log's copy in a repository, or nil if it has none or is empty.
	archived *structs.Artifact
}

func noteOf(w *structs.Workflow, step *structs.Step) *taskStep {
	t := &taskStep{
		taskID: taskID{step.Seq, step.Allocation}, node: step.Node,
		name: w.StepName(step), displayName: w.DisplayName(step), podName: view.PodName(w, step),
		startedAt: step.StartedAt, ranAt: step.RanAt, finishedAt: step.FinishedAt,
		ended: hasEnded(step), exited: step.RanAt != 0 && step.ExitCode != "", tail: step.LogTail,
	}
	if a := structs.FindArtifact(step.OutputArtifacts, structs.LogArtifact); a != nil && a.Address().Repository && !a.Deleted && a.Bytes > 0 {
		t.archived = new(*a)
	}
	return t
}

// hasEnded reports whether a step's task is gone. A daemon's step succeeds long before that.
func hasEnded(step *structs.Step) bool { return step.ShownPhase().Finished() }

// start is the time by which a task is sorted. For one that never ran, that is its end.
func (t *taskStep) start() structs.Time { return cmp.Or(t.ranAt, t.finishedAt, t.startedAt) }

// bytes estimates the memory that a stream takes for the task.
func (t *taskStep) bytes() int {
	const forFields, forArtifact = 240, 512
	n := forFields + len(t.name) + len(t.displayName) + len(t.podName) + t.tail.Bytes()
	if t.archived != nil {
		n += forArtifact
	}
	return n
}
