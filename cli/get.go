package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec"
)

// folding says above how many children a step is drawn as a progress bar.
type folding struct{ loops, others int }

// A loop's items are alike, so fewer of them are worth a line each than of a DAG's tasks.
var defaultFolding = folding{loops: 10, others: 60}

// addFold gives cmd the flag --fold, and returns a function that reads it.
func addFold(cmd *cobra.Command) func() folding {
	usage := fmt.Sprintf("draw a progress bar for more than `N` children; 0 never does (default %d in a loop, else %d)", defaultFolding.loops, defaultFolding.others)
	n := cmd.Flags().Uint16("fold", 0, usage)
	return func() folding {
		switch {
		case !cmd.Flags().Changed("fold"):
			return defaultFolding
		case *n == 0:
			return folding{others: math.MaxInt32}
		default:
			return folding{loops: int(*n), others: int(*n)}
		}
	}
}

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

// printWhole prints a workflow with its spec and all its steps.
func (a *app) printWhole(ctx context.Context, out *printer, w *api.Workflow) error {
	whole, _, err := a.follower(w).read(ctx, api.WorkflowOptions{})
	if err != nil {
		return err
	}
	return out.printOne(whole, whole.Metadata.Name, "")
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
