package rpc

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/sketch"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func (e *endpoints) serveSteps() {
	serve(e, transport.WorkflowSteps, readers, e.listSteps((*structs.Step).Listed))
	serve(e, transport.WorkflowAllocations, readers, e.listSteps(hasAllocation))
	serve(e, transport.WorkflowOutline, readers, e.outline)
	serve(e, transport.WorkflowChanges, readers, e.changes)
	serve(e, transport.WorkflowSketch, readers, e.sketch)
	serve(e, transport.WorkflowStep, readers, e.getStep)
	serve(e, transport.WorkflowArtifacts, readers, e.listSteps(hasArtifacts))
	serve(e, transport.WorkflowArtifact, readers, e.readArtifact)
	serve(e, transport.AllocationList, listers, e.listAllocations)
	serve(e, transport.AllocationLogs, readers, e.logs)
	serveHere(e, transport.ServerLogs, servers, e.logsHere)
	serveHere(e, transport.ServerArtifact, servers, e.artifactHere)
}

func hasAllocation(step *structs.Step) bool { return step.Allocation != 0 }

func hasArtifacts(step *structs.Step) bool {
	return step.Kind == structs.KindPod && len(step.OutputArtifacts) > 0
}

// listSteps returns a handler that lists the steps which keep accepts.
func (e *endpoints) listSteps(keep func(*structs.Step) bool) handler[msg.StepsRequest, msg.StepsReply] {
	return func(ctx context.Context, r *msg.StepsRequest) (*msg.StepsReply, error) {
		p, after, err := parseNumberedPaging(r.PageOptions)
		if err := cmp.Or(err, checkStepPhases(r.Phases)); err != nil {
			return nil, err
		}
		pick := func(step *structs.Step) bool {
			return keep(step) && (len(r.Phases) == 0 || slices.Contains(r.Phases, step.ShownPhase()))
		}
		p.whole = r.Unpaged
		return e.querySteps(ctx, r.WorkflowRef, r.QueryOptions, func(f workflowView, reply *msg.StepsReply) error {
			from := max(structs.Seq(after)+1, structs.EntrySeq)
			if r.Parent == 0 {
				return fillSteps(ctx, reply, p, f.view.Steps(f.header.ID, from), pick)
			} else if parent := f.view.Step(f.header.ID, r.Parent); parent != nil {
				return fillSteps(ctx, reply, p, f.view.ChildrenFrom(parent, from), pick)
			}
			return nil
		})
	}
}

// fillSteps gives a reply a page of the steps that keep accepts.
func fillSteps(ctx context.Context, reply *msg.StepsReply, p paging, steps iter.Seq[*structs.Step], keep func(*structs.Step) bool) error {
	position := func(step *structs.Step) string { return numberPosition(step.Seq) }
	page, err := fillPage(ctx, p, reply.QueryMeta, steps, position, func(step *structs.Step) (*structs.Step, bool) { return step, keep(step) })
	if err == nil {
		reply.Page = *page
	}
	return err
}

func (e *endpoints) outline(ctx context.Context, r *msg.OutlineRequest) (*msg.StepsReply, error) {
	return e.querySteps(ctx, r.WorkflowRef, r.QueryOptions, func(f workflowView, reply *msg.StepsReply) error {
		// An outline is short, but for the children that Fold lets one step list.
		if err := memory.Of(ctx).Need(ctx, memory.Copies*memory.StepBytes*min(f.header.Steps, r.Fold)); err != nil {
			return err
		}
		reply.Items, reply.Folded = f.view.Outline(f.header.ID, r.Fold, r.Open...)
		return nil
	})
}

// changes answers with the steps written since the request's index, or with all steps if those are too many or too old to tell.
func (e *endpoints) changes(ctx context.Context, r *msg.ChangesRequest) (*msg.StepsReply, error) {
	f, err := e.queryWorkflow(ctx, r.WorkflowRef, r.QueryOptions)
	reply := &msg.StepsReply{Header: f.header}
	reply.QueryMeta = f.meta
	if err != nil || f.header == nil {
		return reply, err
	}
	changed, known := e.Changes.Changed(f.header.ID, r.Index, f.meta.Index)
	all := !known || r.Index == 0 || len(changed)*memory.StepBytes > limits.PageBytes.Max
	reply.Large = all && (r.InParts || r.UnlessLarge) && isLarge(f.header)
	if reply.Large && r.UnlessLarge {
		return reply, nil
	}
	if err := f.unpack(ctx); err != nil {
		return nil, err
	}
	steps := f.view.Steps(f.header.ID, structs.TopSeq)
	if reply.Large {
		s := &partSender{stream: guardStream(ctx, e, r.Stream, readers, r), meta: f.meta}
		return reply, sendRows(ctx, s, steps, func(part *msg.WorkflowDetail, step *structs.Step) int {
			part.Header, part.Steps = f.header, append(part.Steps, step)
			return memory.SizeOf(step)
		})
	}
	if all {
		return reply, fillSteps(ctx, reply, paging{whole: true}, steps, func(*structs.Step) bool { return true })
	}
	for _, seq := range changed {
		if step := f.view.Step(f.header.ID, seq); step != nil {
			reply.Items = append(reply.Items, step)
		}
	}
	return reply, nil
}

// querySteps is queryWorkflow for a StepsReply. It calls read to add the steps, unless the workflow is absent.
func (e *endpoints) querySteps(ctx context.Context, ref structs.WorkflowRef, options msg.QueryOptions, read func(workflowView, *msg.StepsReply) error) (*msg.StepsReply, error) {
	f, err := e.queryWorkflow(ctx, ref, options)
	reply := &msg.StepsReply{Header: f.header}
	reply.QueryMeta = f.meta
	if err != nil || f.header == nil {
		return reply, err
	}
	if err := f.unpack(ctx); err != nil {
		return nil, err
	}
	return reply, read(f, reply)
}

// maxAttempts is how many attempts are sent with a step.
const maxAttempts = 100

// queryWaits is queryWorkflow for answers that say what steps wait for. It also unpacks the workflow and loads its program.
// Any other workflow may hold what a step waits for, so it watches the whole state until this one has finished.
// The index does not fall when the watch narrows, since the plan that ends or removes the workflow is the latest one.
func (e *endpoints) queryWaits(ctx context.Context, ref structs.WorkflowRef, options msg.QueryOptions) (workflowView, *program.Program, error) {
	view, meta, err := e.queryIn(ctx, ref.Namespace, options, func(view *state.View) watch {
		if header := view.WorkflowByName(ref); header != nil && !header.Phase.Finished() {
			return e.watchAll(view)
		}
		return watchWorkflow(ref)(view)
	})
	if err != nil {
		return workflowView{}, nil, err
	}
	header, err := findWorkflow(view, meta, ref)
	f := workflowView{view, header, meta}
	if err := cmp.Or(err, f.unpack(ctx)); err != nil || f.header == nil {
		return f, nil, err
	}
	if err := f.needSpec(ctx, 0); err != nil {
		return f, nil, err
	}
	compiled, err := program.Load(f.view.Spec(f.header.ID).Source())
	return f, compiled, err
}

// sketch answers with the contents of a workflow's picture, before any layout.
func (e *endpoints) sketch(ctx context.Context, r *msg.SketchRequest) (*msg.SketchReply, error) {
	f, compiled, err := e.queryWaits(ctx, r.WorkflowRef, r.QueryOptions)
	reply := &msg.SketchReply{Header: f.header, QueryMeta: f.meta}
	if err == nil && f.header != nil {
		reply.Canvas = sketch.Draw(f.view.Reader, f.header, compiled, r.Open, r.Close)
	}
	return reply, err
}

func (e *endpoints) getStep(ctx context.Context, r *msg.StepRequest) (*msg.StepReply, error) {
	f, compiled, err := e.queryWaits(ctx, r.WorkflowRef, r.QueryOptions)
	reply := &msg.StepReply{QueryMeta: f.meta}
	if err != nil || f.header == nil {
		return reply, err
	}
	reply.Workflow = &msg.WorkflowDetail{Header: f.header, Values: map[string]string{}}
	step := f.view.Step(f.header.ID, r.Seq)
	if step == nil || step.Kind == structs.KindTop || step.Stage == structs.StageBlocked {
		return reply, nil
	}
	explainer := why.ForSteps(f.view.Reader, f.header, compiled)
	reply.Step, reply.Wait, reply.Supplied = step, explainer.Wait(step), explainer.Supplied(step)
	add := func(s *structs.Step) {
		addValues(reply.Workflow, f.view, s)
		if len(s.InputArtifacts)+len(s.OutputArtifacts) > 0 {
			reply.Workflow.Spec = f.view.Spec(s.Workflow)
		}
	}
	add(step)
	if latest := f.view.LatestAttempt(step); latest != nil {
		add(latest)
		reply.Attempts = f.view.Attempts(step, maxAttempts)
	} else if step.Role == structs.RoleChild {
		reply.Attempts = f.view.Attempts(f.view.Step(f.header.ID, step.Parent), maxAttempts)
	}
	return reply, nil
}

// addValues adds to d the large values of a step's inputs and outputs, and the holders of its artifacts.
// It returns the length of those values, whether or not d had them already.
func addValues(d *msg.WorkflowDetail, view *state.View, step *structs.Step) (bytes int) {
	add := func(value structs.Value) { bytes += addValue(d, view, step.Workflow, value) }
	for _, p := range slices.Concat(step.Inputs, step.Outputs) {
		add(p.Value)
	}
	for _, a := range step.InputArtifacts {
		add(structs.Value{Hash: a.RawHash})
	}
	if step.Result != nil {
		add(*step.Result)
	}
	view.AddHolders(d, slices.Concat(step.InputArtifacts, step.OutputArtifacts)...)
	return bytes
}

// addValue adds a value to d if it is a large one, and then returns its length.
func addValue(d *msg.WorkflowDetail, view *state.View, id structs.WorkflowID, value structs.Value) int {
	if _, has := d.Values[value.Hash]; value.Hash != "" && !has {
		d.Values[value.Hash] = view.Text(id, value)
	}
	return len(d.Values[value.Hash])
}

func checkStepPhases(phases []structs.Phase) error {
	others := []structs.Phase{structs.PhasePending, structs.PhaseRunning, structs.PhaseSkipped, structs.PhaseOmitted}
	for _, phase := range phases {
		if !phase.Completed() && !slices.Contains(others, phase) {
			return msg.Errorf(msg.CodeInvalid, "%.80q is not a phase of a step: use Pending, Running, Succeeded, Failed, Error, Skipped or Omitted", phase)
		}
	}
	return nil
}

func (e *endpoints) listAllocations(ctx context.Context, r *msg.ListRequest) (*msg.Page[msg.PlacedStep], error) {
	c := callerOf(ctx)
	return listByKey(ctx, e, r, structs.ScopeAllocations, allRows, func(view *state.View, a *structs.Allocation) (msg.PlacedStep, bool) {
		item := msg.PlacedStep{Header: view.Workflow(a.Workflow), Step: view.Step(a.Workflow, a.Step)}
		return item, item.Header != nil && item.Step != nil && c.lists(r, item.Header.Namespace)
	})
}
