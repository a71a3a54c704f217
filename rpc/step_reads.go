package rpc

import (
	"context"
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/state/sketch"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// mostAttempts is how many attempts come with a step.
const mostAttempts = 100

// queryWaits is for answers that say what steps wait for. Any workflow may hold that, so it follows the whole state until this
// one has finished. The index still never falls, since the plan that ends or removes the workflow is the latest.
// Unless the workflow is absent, it is whole in the view.
func (e *endpoints) queryWaits(ctx context.Context, ref structs.WorkflowRef, options msg.QueryOptions) (found, *program.Program, error) {
	if err := checkNamespace(ref.Namespace); err != nil {
		return found{}, nil, err
	}
	own := watchWorkflow(ref)
	view, meta, err := e.query(ctx, options, func(view *state.View) watch {
		if header := view.WorkflowByName(ref); header != nil && !header.Phase.Finished() {
			return e.watchAll(view)
		}
		return own(view)
	})
	if err != nil {
		return found{}, nil, err
	}
	f := found{view, view.WorkflowByName(ref), meta}
	if f.header == nil {
		return f, nil, nil
	}
	f.view, err = archive.Whole(view, f.header)
	if err != nil {
		return f, nil, err
	}
	compiled, err := program.Load(f.view.Spec(f.header.ID).Source())
	return f, compiled, err
}

func (e *endpoints) sketch(ctx context.Context, r *msg.SketchRequest) (*msg.SketchReply, error) {
	f, compiled, err := e.queryWaits(ctx, r.WorkflowRef, r.QueryOptions)
	if err != nil {
		return nil, err
	}
	reply := &msg.SketchReply{Header: f.header, QueryMeta: f.meta}
	if f.header != nil {
		reply.Canvas = sketch.Draw(f.view.Reader, f.header, compiled, r.Open, r.Close)
	}
	return reply, nil
}

func (e *endpoints) getStep(ctx context.Context, r *msg.StepRequest) (*msg.StepReply, error) {
	f, compiled, err := e.queryWaits(ctx, r.WorkflowRef, r.QueryOptions)
	if err != nil {
		return nil, err
	}
	reply := &msg.StepReply{QueryMeta: f.meta}
	if f.header == nil {
		return reply, nil
	}
	reply.Workflow = &msg.WorkflowDetail{Header: f.header, Values: map[string]string{}}
	step := f.view.Step(f.header.ID, r.Seq)
	if step == nil || step.Kind == structs.KindTop || step.Stage == structs.StageBlocked {
		return reply, nil
	}
	explainer := why.ForSteps(f.view.Reader, f.header, compiled)
	reply.Step, reply.Wait, reply.Supplied = step, explainer.Wait(step), explainer.Supplied(step)
	addValues(reply.Workflow, f.view, step)
	if latest := f.view.LatestAttempt(step); latest != nil {
		addValues(reply.Workflow, f.view, latest)
		reply.Attempts = f.view.Attempts(step, mostAttempts)
	} else if step.Role == structs.RoleChild {
		reply.Attempts = f.view.Attempts(f.view.Step(f.header.ID, step.Parent), mostAttempts)
	}
	return reply, nil
}

// addValues adds what it takes to show a step's inputs and outputs.
func addValues(d *msg.WorkflowDetail, view *state.View, step *structs.Step) {
	add := func(value structs.Value) {
		if value.Hash != "" {
			d.Values[value.Hash] = view.Text(step.Workflow, value)
		}
	}
	for _, p := range slices.Concat(step.Inputs, step.Outputs) {
		add(p.Value)
	}
	if step.Result != nil {
		add(*step.Result)
	}
	if len(step.InputArtifacts)+len(step.OutputArtifacts) > 0 {
		d.Spec = view.Spec(step.Workflow)
	}
}

func checkStepPhases(phases []structs.Phase) error {
	for _, phase := range phases {
		if !phase.Completed() && !slices.Contains([]structs.Phase{structs.PhasePending, structs.PhaseRunning, structs.PhaseSkipped, structs.PhaseOmitted}, phase) {
			return msg.Errorf(msg.CodeInvalid, "%.80q is not a phase of a step: use Pending, Running, Succeeded, Failed, Error, Skipped or Omitted", phase)
		}
	}
	return nil
}
