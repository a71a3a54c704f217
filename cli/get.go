package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec"
)

func (a *app) getCommand(archived bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get WORKFLOW...",
		Short:   "Show workflows and their steps",
		Long:    "Show workflows and their steps. With -o json or yaml, each is printed whole, in the shape of Argo's Workflow.",
		Example: "  weir get @latest\n  weir get @latest -o json",
		Args:    arguments(1, unlimited),
	}
	out, fold := a.printer(cmd), addFold(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return each(a, cmd, names, func(name string) error {
			w, _, err := a.client.Workflow(cmd.Context(), name, api.WorkflowOptions{OmitNodes: !out.structured(), Archived: archived})
			if err != nil {
				return a.pointToArchive(cmd.Context(), name, err)
			}
			var text []string
			if out.format == "" {
				text, err = a.describe(cmd.Context(), w, fold())
				if err != nil {
					return err
				}
			}
			return out.printBlock(w, w.Metadata.Name, text)
		})
	}
	return a.remote(cmd)
}

func (a *app) describe(ctx context.Context, w *api.Workflow, fold folding) ([]string, error) {
	steps, err := a.follower(w).outline(ctx, fold.others)
	if err != nil {
		return nil, err
	}
	parameters, err := parametersOf(w)
	if err != nil {
		return nil, err
	}
	style, now := a.stdout.page(), time.Now()
	return paragraphs(
		style.Details(w, parameters, now),
		style.Tree(render.Tree{Root: render.Grow(steps), Now: now, FoldLoops: fold.loops}),
		style.Notes(steps),
	), nil
}

// parametersOf lists the arguments of a workflow, over those of its WorkflowTemplate.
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

// paragraphs joins the blocks that are not empty, with a blank line between.
func paragraphs(blocks ...[]string) []string {
	var lines []string
	for _, block := range blocks {
		if len(lines) > 0 && len(block) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, block...)
	}
	return lines
}
