// Package view turns stored rows into the types of the public API.
package view

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// Labels are the workflow's own, and those by which Argo's tools filter lists. stored may be nil.
func Labels(w *structs.Workflow, stored *structs.Spec) map[string]string {
	labels := map[string]string{}
	if stored != nil {
		maps.Copy(labels, stored.Labels)
	}
	labels["workflows.argoproj.io/phase"] = string(w.Phase)
	labels["workflows.argoproj.io/completed"] = strconv.FormatBool(w.Phase.Finished())
	if w.Archived {
		labels["workflows.argoproj.io/workflow-archiving-status"] = "Persisted"
	}
	return labels
}

// Summary is a workflow's line in a list.
func Summary(w *structs.Workflow, stored *structs.Spec) api.WorkflowSummary {
	return api.WorkflowSummary{
		Name: w.Name, Namespace: w.Namespace, UID: w.UID, Labels: Labels(w, stored),
		Phase: api.Phase(w.Phase), Message: w.Message, Priority: w.Priority, Progress: w.Progress().String(), Suspended: w.Suspended && !w.Phase.Finished(),
		CreatedAt: instant(w.CreatedAt), StartedAt: instant(w.StartedAt), FinishedAt: instant(w.FinishedAt),
	}
}

// PodName is the name that Argo would give the step's pod.
func PodName(w *structs.Workflow, s *structs.Step) string {
	return structs.PodName(w.Name, s.Path, program.TemplateName(s.Template))
}

// Step is a step's row. folded says that the answer leaves out most of its children.
func Step(w *structs.Workflow, s *structs.Step, folded bool) api.Step {
	step := api.Step{
		Seq: uint64(s.Seq), ID: structs.ArgoID(w.Name, s.Path), Name: w.StepName(s), DisplayName: w.DisplayName(s),
		Type: s.Type(), Hook: s.Role != structs.RoleChild, Template: program.TemplateName(s.Template),
		Phase: api.Phase(s.ShownPhase()), Message: s.Message, Note: note(s), Progress: s.Progress,
		StartedAt: instant(s.StartedAt), FinishedAt: finishedAt(s),
		Node: s.NodeName, ExitCode: exitCode(s), Spans: spans(w, s),
	}
	if s.Parent != structs.TopSeq {
		step.Parent = uint64(s.Parent)
	}
	if !s.Phase.Finished() || s.Restarting() {
		step.WaitsFor = string(s.WaitsFor(w))
	}
	if s.Allocation != 0 {
		step.Allocation = s.Allocation.String()
	}
	if s.Span() > 0 {
		step.Counts = &api.Counts{
			Total: s.Span(), Active: s.Open - s.Held - s.Queued, Queued: s.Queued,
			Succeeded: s.Succeeded, Failed: s.Failed + s.Errored, Folded: folded,
		}
	}
	return step
}

// Allocation is the allocation of a step that has one.
func Allocation(w *structs.Workflow, s *structs.Step) api.Allocation {
	return api.Allocation{
		ID: s.Allocation.String(), Namespace: w.Namespace, Workflow: w.Name, Step: w.StepName(s), Node: s.NodeName,
		Driver: s.Driver, Phase: api.Phase(s.ShownPhase()), StartedAt: instant(s.RanAt), FinishedAt: finishedAt(s), ExitCode: exitCode(s),
	}
}

func note(s *structs.Step) string {
	if s.Cache != nil && s.Cache.Hit {
		return "a memoized template did not run: its outputs came from the cache " + s.Cache.Name
	}
	if s.ImageIgnored {
		return strings.TrimSuffix(fmt.Sprintf("the %s driver ignores the image and runs the host's programs; %s", s.Driver, s.Note), "; ")
	}
	return s.Note
}

func finishedAt(s *structs.Step) time.Time {
	if s.Serving {
		return time.Time{}
	}
	return instant(s.FinishedAt)
}

func exitCode(s *structs.Step) *int {
	if code, err := strconv.Atoi(s.ExitCode); err == nil {
		return &code
	}
	return nil
}

// instant keeps milliseconds, since many steps take only a few.
func instant(t structs.Time) time.Time { return t.Std().Truncate(time.Millisecond) }

func version(index structs.Index) string {
	if index == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(index), 10)
}
