package view

import (
	"fmt"
	"time"

	"github.com/weirflow/weir/spec/nomad"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// NomadAllocation is an allocation under the key names of Nomad's lists.
type NomadAllocation struct {
	ID            string
	Name          string
	Namespace     string
	NodeID        string
	NodeName      string
	JobID         string
	JobType       string
	TaskGroup     string
	DesiredStatus string
	ClientStatus  string
	// ClientDescription is the step's message.
	ClientDescription string
	// TaskStates has one entry, since each task has an allocation of its own.
	TaskStates map[string]NomadTaskState
	// CreateTime and ModifyTime are nanoseconds since 1970.
	CreateTime int64
	ModifyTime int64
}

// NomadTaskState is the state of one task. A time is zero until the task has started, or finished.
type NomadTaskState struct {
	State      string
	Failed     bool
	StartedAt  time.Time
	FinishedAt time.Time
}

// JobAllocation is the allocation of a step that has one. If no Nomad job made the workflow, the template names both the group and the task.
func JobAllocation(w *structs.Workflow, s *structs.Step) NomadAllocation {
	inJob, ok := nomad.Locate(s.Path)
	if !ok {
		inJob = nomad.TaskRef{Group: program.TemplateName(s.Template), Index: s.Position, Task: program.TemplateName(s.Template)}
	}
	desired := "run"
	if w.Shutdown != "" || s.Cut {
		desired = "stop"
	}
	client, task := "pending", "pending"
	switch {
	// To Nomad, a task that ends because it was told to has not failed.
	case s.Phase.Bad() && !s.Cut:
		client, task = "failed", "dead"
	case s.Phase.Finished():
		client, task = "complete", "dead"
	case s.RanAt != 0:
		client, task = "running", "running"
	}
	return NomadAllocation{
		ID: s.Allocation.String(), Name: fmt.Sprintf("%s.%s[%d]", w.Name, inJob.Group, inJob.Index), Namespace: w.Namespace,
		NodeID: string(s.Node), NodeName: s.NodeName, JobID: w.Name, JobType: "batch", TaskGroup: inJob.Group,
		DesiredStatus: desired, ClientStatus: client, ClientDescription: s.Message,
		TaskStates: map[string]NomadTaskState{inJob.Task: {State: task, Failed: client == "failed", StartedAt: instant(s.RanAt), FinishedAt: instant(s.FinishedAt)}},
		CreateTime: int64(s.StartedAt), ModifyTime: int64(max(s.StartedAt, s.RanAt, s.FinishedAt)),
	}
}
