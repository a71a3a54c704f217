package view

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// StepDetail is one step with its inputs, outputs and attempts, and what it waits for.
func StepDetail(r *msg.StepReply) (api.StepDetail, error) {
	d := r.Workflow
	var compiled *program.Program
	if d.Spec != nil {
		var err error
		if compiled, err = program.Load(d.Spec.Source()); err != nil {
			return api.StepDetail{}, err
		}
	}
	own := argoNode(d, compiled, r.Step)
	detail := api.StepDetail{
		Step: Step(d.Header, r.Step, false), Inputs: own.Inputs, Outputs: own.Outputs, Wait: optionalWait(r.Wait),
		Attempts: lists.Map(r.Attempts, func(attempt *structs.Step) api.Step { return Step(d.Header, attempt, false) }),
		Supplied: lists.Map(r.Supplied, func(field msg.Supplied) api.Supplied { return api.Supplied(field) }),
	}
	// A retry step with no inputs of its own shows those of its last attempt.
	if n := len(r.Attempts); n > 0 && detail.Inputs == nil && r.Step.Kind == structs.KindRetry {
		detail.Inputs = argoNode(d, compiled, r.Attempts[n-1]).Inputs
	}
	return detail, nil
}

// Box is a shape of a workflow's picture. Package layout adds its coordinates.
func Box(w *structs.Workflow, shape *msg.Shape) api.Box {
	box := api.Box{Key: shape.Key, Title: shape.Title, Frame: shape.Inside != nil, Wait: optionalWait(shape.Wait)}
	if shape.Step != nil {
		box.Step = new(Step(w, shape.Step, shape.Folded))
		if shape.Folded && box.Step.Counts == nil {
			box.Step.Counts = &api.Counts{Folded: true}
		}
	}
	if shape.Attempt != nil {
		box.Attempt = new(Step(w, shape.Attempt, shape.Folded))
	}
	return box
}

func optionalWait(w *msg.StepWait) *api.Wait {
	if w == nil {
		return nil
	}
	return new(stepWait(*w))
}

// Why explains what a workflow is waiting for.
func Why(w *msg.Why) api.Why {
	return api.Why{
		Name: w.Name, Namespace: w.Namespace, Phase: api.Phase(w.Phase), Summary: w.Summary, Notes: w.Notes,
		Waits: lists.Map(w.Waits, stepWait), More: w.More, Cycles: w.Cycles, Behind: w.Behind, Stuck: w.Stuck, Paused: w.Paused, Suspended: w.Suspended,
	}
}

func stepWait(wait msg.StepWait) api.Wait {
	return api.Wait{
		Seq: uint64(wait.Seq), Step: wait.Step, DisplayName: wait.DisplayName, Reason: string(wait.Reason), Text: wait.Text,
		Until: instant(wait.Until), Lock: wait.Lock, Place: wait.Place, Resumable: wait.Resumable, Outputs: wait.Outputs, Like: wait.Like,
	}
}

// PodName is the name that Argo would give the step's pod.
func PodName(w *structs.Workflow, s *structs.Step) string {
	return structs.PodName(w.Name, s.Path, program.TemplateName(s.Template))
}

// Step is a step as lists and trees show it. folded says that the answer leaves out most of its children.
func Step(w *structs.Workflow, s *structs.Step, folded bool) api.Step {
	step := api.Step{
		Seq: uint64(s.Seq), ID: structs.ArgoID(w.Name, s.Path), Name: w.StepName(s), DisplayName: w.DisplayName(s),
		Type: s.Type(), Hook: s.Role != structs.RoleChild, Template: program.TemplateName(s.Template),
		Phase: api.Phase(s.ShownPhase()), Message: s.Message, Note: note(s), Progress: s.Progress,
		StartedAt: instant(s.StartedAt), FinishedAt: finishedAt(s),
		Node: s.NodeName, ExitCode: exitCode(s),
		Spans: lists.Map(s.Spans(w), func(span structs.Span) api.Span {
			return api.Span{Kind: span.Kind.String(), From: instant(span.From), To: instant(span.To)}
		}),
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
	if s.ChildCount() > 0 {
		step.Counts = &api.Counts{
			Total: s.ChildCount(), Active: s.Open - s.Held - s.Queued, Queued: s.Queued,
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

// note is the step's own note, or an explanation of a cache hit or of an ignored image.
func note(s *structs.Step) string {
	if s.Cache != nil && s.Cache.Hit {
		return "a memoized template did not run: its outputs came from the cache " + s.Cache.Name
	}
	if s.ImageIgnored {
		return strings.TrimSuffix(fmt.Sprintf("the %s driver ignores the image and runs the host's programs; %s", s.Driver, s.Note), "; ")
	}
	return s.Note
}

// finishedAt is zero for a daemon that still serves, although the scheduler counts that as finished.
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
