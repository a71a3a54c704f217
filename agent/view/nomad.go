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

// NomadTaskState is how far a task has come. A time that has not come is the zero time.
type NomadTaskState struct {
	State      string
	Failed     bool
	StartedAt  time.Time
	FinishedAt time.Time
}

// JobAllocation is the allocation of a step that has one. In a workflow that no job made, the template stands for group and task.
func JobAllocation(w *structs.Workflow, s *structs.Step) NomadAllocation {
	place, ok := nomad.Locate(s.Path)
	if !ok {
		place = nomad.Place{Group: program.TemplateName(s.Template), Index: s.Position, Task: program.TemplateName(s.Template)}
	}
	desired := "run"
	if w.Shutdown != "" || s.Cut {
		desired = "stop"
	}
	client, task := "pending", NomadTaskState{State: "pending", StartedAt: instant(s.RanAt), FinishedAt: instant(s.FinishedAt)}
	switch {
	// To Nomad, a task that ends because it was told to has not failed.
	case s.Phase.Bad() && !s.Cut:
		client, task.State, task.Failed = "failed", "dead", true
	case s.Phase.Finished():
		client, task.State = "complete", "dead"
	case s.RanAt != 0:
		client, task.State = "running", "running"
	}
	return NomadAllocation{
		ID: s.Allocation.String(), Name: fmt.Sprintf("%s.%s[%d]", w.Name, place.Group, place.Index), Namespace: w.Namespace,
		NodeID: string(s.Node), NodeName: s.NodeName, JobID: w.Name, JobType: "batch", TaskGroup: place.Group,
		DesiredStatus: desired, ClientStatus: client, ClientDescription: s.Message, TaskStates: map[string]NomadTaskState{place.Task: task},
		CreateTime: int64(s.StartedAt), ModifyTime: int64(max(s.StartedAt, s.RanAt, s.FinishedAt)),
	}
}
