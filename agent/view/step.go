package view

import (
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// StepDetail is all about one step.
func StepDetail(r *msg.StepReply) (api.StepDetail, error) {
	d := r.Workflow
	var compiled *program.Program
	if d.Spec != nil {
		var err error
		compiled, err = program.Load(d.Spec.Source())
		if err != nil {
			return api.StepDetail{}, err
		}
	}
	own := argoNode(d, compiled, r.Step)
	detail := api.StepDetail{Step: Step(d.Header, r.Step, false), Inputs: own.Inputs, Outputs: own.Outputs, Wait: optionalWait(r.Wait)}
	for _, attempt := range r.Attempts {
		detail.Attempts = append(detail.Attempts, Step(d.Header, attempt, false))
	}
	if n := len(r.Attempts); n > 0 && detail.Inputs == nil && r.Step.Kind == structs.KindRetry {
		detail.Inputs = argoNode(d, compiled, r.Attempts[n-1]).Inputs
	}
	for _, field := range r.Supplied {
		detail.Supplied = append(detail.Supplied, api.Supplied(field))
	}
	return detail, nil
}

// Box is a shape, without its place.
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
	return new(stepWait(w))
}

func spans(w *structs.Workflow, s *structs.Step) (list []api.Span) {
	for _, span := range s.Spans(w) {
		list = append(list, api.Span{Kind: span.Kind.String(), From: instant(span.From), To: instant(span.To)})
	}
	return list
}
