package watch

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
)

const (
	// failureLines is how much of the failed step's log is shown.
	failureLines = 10
	// failureFold is wider than any tree that is drawn, since a folded step lists only its first failures, which the workflow may have handled.
	failureFold = 1000
)

// Outcome returns ErrFailed if a finished workflow has failed, and then shows at which step.
func (wr *Watcher) Outcome(ctx context.Context, w *api.Workflow) error {
	if !w.Status.Phase.Bad() {
		return nil
	}
	wr.ShowFailedStep(ctx, w, wr.Stderr)
	return command.ErrFailed
}

// ShowFailedStep shows the step that made a workflow fail. If it cannot, as when the step's node is down, it only warns.
func (wr *Watcher) ShowFailedStep(ctx context.Context, w *api.Workflow, to *command.Stream) {
	if err := wr.printFailedStep(ctx, w, to); err != nil && ctx.Err() == nil {
		wr.Warnf("cannot show the step that failed: %v", err)
	}
}

func (wr *Watcher) printFailedStep(ctx context.Context, w *api.Workflow, to *command.Stream) error {
	// If a person stopped the workflow, the step that was running is not to blame.
	if strings.HasPrefix(w.Status.Message, "Stopped with strategy") {
		return nil
	}
	f := NewFollower(wr.Env, w)
	w, _, err := f.Read(ctx, api.WorkflowOptions{OmitNodes: true})
	if err != nil {
		return err
	}
	p, err := program.Load(w.Spec)
	if err != nil {
		return err
	}
	steps, err := f.Outline(ctx, failureFold)
	if err != nil {
		return err
	}
	step := findFailedStep(p, render.BuildTree(steps))
	if step == nil {
		return nil
	}
	var last []api.LogLine
	if step.Allocation != "" {
		last, err = command.Collect(f.client.Logs(ctx, f.Key(), api.LogOptions{Step: step.Name, Tail: new(failureLines), Archived: f.archived}))
		// The logs of a step include those of its hooks.
		last = slices.DeleteFunc(last, func(line api.LogLine) bool { return line.Step != step.Name })
	}
	to.Print(slices.Insert(to.Page().Failure(step.Step, last), 0, "")...)
	return err
}

// findFailedStep returns the step that made a workflow fail, or nil if none did.
func findFailedStep(p *program.Program, root *render.Branch) *render.Branch {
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

// candidate is a failed child of a failed step, which may be what failed it.
type candidate struct {
	*render.Branch
	template *program.Template
	// rank is zero for an ordinary failure, and higher for one that is less likely to be the cause.
	rank int
}

const (
	// rankHandled is a failure that the workflow provides for. It can still fail a DAG, through a task that it omits.
	rankHandled = iota + 1
	// rankHook is the failure of a hook.
	rankHook
)

// descend follows a failure down to the step where it began.
// template is the one that step runs or, for a step group or a loop, the one that it lies in. It is nil if it is not known.
func descend(p *program.Program, step *render.Branch, template *program.Template) *render.Branch {
	var candidates []candidate
	for _, child := range step.Children {
		c := candidate{Branch: child, template: template}
		switch name, called := strings.CutPrefix(child.Name, step.Name+"."); {
		case child.Hook:
			c.template, c.rank = p.Template(child.Template), rankHook
		case step.Type == render.TypeRetry:
			// Only the last attempt counts.
			candidates = nil
		case called && step.Type != render.TypeLoop && template != nil:
			call := template.Call(name)
			if call == nil {
				break
			}
			c.template = p.Template(cmp.Or(call.InlineKey, child.Template, call.Template))
			if isHandled(call, child.Phase) {
				c.rank = rankHandled
			}
		}
		if child.Phase.Bad() {
			candidates = append(candidates, c)
		}
	}
	if len(candidates) == 0 || step.Type == render.TypePod {
		return step
	}
	// Among equal ranks the first to end is the cause, since it may have stopped the others.
	first := slices.MinFunc(candidates, func(x, y candidate) int {
		return cmp.Or(cmp.Compare(x.rank, y.rank), x.FinishedAt.Compare(y.FinishedAt))
	})
	return descend(p, first.Branch, first.template)
}

// isHandled reports whether continueOn or a depends expression provides for a call ending in the phase.
func isHandled(call *program.Call, phase api.Phase) bool {
	on := call.ContinueOn
	if phase == api.Errored {
		return on != nil && on.Error || call.Tested[lang.ResultErrored]
	}
	return on != nil && on.Failed || call.Tested[lang.ResultFailed] || call.Tested[lang.ResultAnySucceeded] || call.Tested[lang.ResultAllFailed]
}
