package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/cli/watch"
	"github.com/weirflow/weir/spec"
)

func (a *app) getCommand(archived bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get WORKFLOW...",
		Short:   "Show workflows and their steps",
		Long:    "Show workflows and their steps. With -o json or yaml, each is printed whole, in the shape of Argo's Workflow.",
		Example: "  weir get @latest\n  weir get @latest -o json",
		Args:    command.Arguments(1, command.Unlimited),
	}
	out, fold := a.AddOutput(cmd), watch.AddFold(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return command.Each(a.Env, cmd, names, func(name string) error {
			if out.Structured() {
				return a.printWhole(cmd.Context(), out, name, archived)
			}
			w, err := a.read(cmd.Context(), (*api.Client).Workflow, name, api.WorkflowOptions{OmitNodes: true, Archived: archived})
			if err != nil {
				return err
			}
			var text []string
			if out.Format == "" {
				if text, err = a.describe(cmd.Context(), w, fold()); err != nil {
					return err
				}
			}
			return out.PrintBlock(w, w.Metadata.Name, text)
		})
	}
	return a.remote(cmd)
}

// printWhole prints a workflow as it arrives.
func (a *app) printWhole(ctx context.Context, out *command.Printer, name string, archived bool) error {
	var document watch.Document
	defer document.Close()
	if _, err := a.read(ctx, document.Fetch, name, api.WorkflowOptions{Archived: archived}); err != nil {
		return err
	}
	return out.PrintDocument(document)
}

// describe draws a workflow's details, its steps and their notes.
func (a *app) describe(ctx context.Context, w *api.Workflow, fold watch.Folding) ([]string, error) {
	steps, err := watch.NewFollower(a.Env, w).Outline(ctx, fold.Others)
	if err != nil {
		return nil, err
	}
	parameters, err := parametersOf(w)
	if err != nil {
		return nil, err
	}
	style, now := a.Stdout.Page(), time.Now()
	return render.Paragraphs(
		style.Details(w, parameters, now),
		style.Tree(render.Tree{Root: render.BuildTree(steps), Now: now, FoldLoops: fold.Loops}),
		style.Notes(steps),
	), nil
}

// parametersOf lists the arguments of a workflow and of its WorkflowTemplate. The workflow's own win.
func parametersOf(w *api.Workflow) (parameters []api.Parameter, _ error) {
	var merged spec.WorkflowSpec
	for _, source := range []json.RawMessage{w.Status.StoredWorkflowTemplateSpec, w.Spec} {
		if source == nil {
			continue
		}
		var given struct{ Arguments spec.Arguments }
		if err := json.Unmarshal(source, &given); err != nil {
			return nil, fmt.Errorf("reading the spec of %s: %w", w.Metadata.Name, err)
		}
		for _, p := range given.Arguments.Parameters {
			if p.Value != nil {
				merged.SetParameter(p.Name, string(*p.Value))
			}
		}
	}
	for _, p := range merged.Arguments.Parameters {
		parameters = append(parameters, api.Parameter{Name: p.Name, Value: string(*p.Value)})
	}
	return parameters, nil
}
