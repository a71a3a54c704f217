package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
)

const (
	failureLines = 10
	// causeFold is wider than any tree that is drawn, since a folded step lists only its first failures, which may be excused ones.
	causeFold = 1000
)

// conclude turns a finished workflow into the command's outcome. If it failed, it says at which step.
func (a *app) conclude(ctx context.Context, w *api.Workflow) error {
	if !w.Status.Phase.Bad() {
		return nil
	}
	a.showCause(ctx, w, a.stderr)
	return errFailed
}

// showCause only warns if it cannot, as when the step's node is down.
func (a *app) showCause(ctx context.Context, w *api.Workflow, to *stream) {
	if err := a.explain(ctx, w, to); err != nil && ctx.Err() == nil {
		a.warnf("cannot show the step that failed: %v", err)
	}
}

func (a *app) explain(ctx context.Context, w *api.Workflow, to *stream) error {
	// The step that a person's stop happened to catch is no cause.
	if strings.HasPrefix(w.Status.Message, "Stopped with strategy") {
		return nil
	}
	f := a.follower(w)
	w, _, err := f.read(ctx, api.WorkflowOptions{OmitNodes: true})
	if err != nil {
		return err
	}
	p, err := program.Load(w.Spec)
	if err != nil {
		return err
	}
	steps, err := f.outline(ctx, causeFold)
	if err != nil {
		return err
	}
	step := findCause(p, render.Grow(steps))
	if step == nil {
		return nil
	}
	var last []api.LogLine
	if step.Allocation != "" {
		last, err = collect(f.client.Logs(ctx, f.name, api.LogOptions{Step: step.Name, Tail: new(failureLines)}))
		// The logs of a step take in those of its hooks.
		last = slices.DeleteFunc(last, func(line api.LogLine) bool { return line.Step != step.Name })
	}
	to.print(slices.Insert(to.page().Failure(step.Step, last), 0, "")...)
	return err
}

// findCause returns the step that made a workflow fail, or nil if none did.
func findCause(p *program.Program, root *render.Branch) *render.Branch {
	if root == nil {
		return nil
	}
	if root.Phase.Bad() {
		return descend(p, root, p.Template(p.Spec.Entrypoint))
	}
	for _, hook := range root.Children {
		if hook.Hook && hook.Phase.Bad() {
			return descend(p, hook, p.Template(hook.Template))
		}
	}
	return nil
}

// suspect is a failed child of a failed step.
type suspect struct {
	*render.Branch
	template *program.Template
	// excuse ranks how likely the failure is to have been harmless; zero is not at all.
	excuse int
}

const (
	// excuseHandled is a failure that the workflow provides for. It can still fail a DAG, through a task that it omits.
	excuseHandled = iota + 1
	excuseHook
)

// descend follows a failure down to where it began. template is what the step runs, or is a part of; it may be unknown.
func descend(p *program.Program, step *render.Branch, template *program.Template) *render.Branch {
	var suspects []suspect
	for _, child := range step.Children {
		s := suspect{Branch: child, template: template}
		switch name, called := strings.CutPrefix(child.Name, step.Name+"."); {
		case child.Hook:
			s.template, s.excuse = p.Template(child.Template), excuseHook
		case step.Type == render.TypeRetry:
			// Only the last attempt counts.
			suspects = nil
		case called && step.Type != render.TypeLoop && template != nil:
			call := template.Call(name)
			if call == nil {
				break
			}
			s.template = p.Template(cmp.Or(call.InlineKey, child.Template, call.Template))
			if handled(call, child.Phase) {
				s.excuse = excuseHandled
			}
		}
		if child.Phase.Bad() {
			suspects = append(suspects, s)
		}
	}
	if len(suspects) == 0 || step.Type == render.TypePod {
		return step
	}
	// Of equals the first to end is the cause, and the others may be its victims.
	first := slices.MinFunc(suspects, func(x, y suspect) int {
		return cmp.Or(cmp.Compare(x.excuse, y.excuse), x.FinishedAt.Compare(y.FinishedAt))
	})
	return descend(p, first.Branch, first.template)
}

func handled(call *program.Call, phase api.Phase) bool {
	on := call.ContinueOn
	if phase == api.Errored {
		return on != nil && on.Error || call.Tested[lang.ResultErrored]
	}
	return on != nil && on.Failed || call.Tested[lang.ResultFailed] || call.Tested[lang.ResultAnySucceeded] || call.Tested[lang.ResultAllFailed]
}
