package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch WORKFLOW",
		Short: "Show a workflow's steps as they change, and exit with its outcome",
		Long:  "Show a workflow's steps as they change, and exit with its outcome.\n" + printsAtTheEnd,
		Args:  arguments(1, 1),
	}
	out, fold := a.printer(cmd), addFold(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		w, err := a.findAnywhere(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		w, err = a.await(cmd.Context(), w, view{tree: true, fold: fold()}, out)
		if err != nil {
			return err
		}
		return a.conclude(cmd.Context(), w)
	}
	return a.remote(cmd)
}

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait WORKFLOW...",
		Short: "Wait for workflows, and exit 1 if any failed",
		Long:  "Wait for workflows, and exit 1 if any ended as Failed or Error.\n" + printsAtTheEnd,
		Args:  arguments(1, unlimited),
	}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		// A wrong name is told now, not after the hours that the others may take.
		var found []*api.Workflow
		if err := each(a, cmd, names, func(name string) error {
			w, err := a.findAnywhere(cmd.Context(), name)
			found = append(found, w)
			return err
		}); err != nil {
			return err
		}
		return each(a, cmd, found, func(w *api.Workflow) error {
			w, err := a.await(cmd.Context(), w, view{}, out)
			if err != nil {
				return err
			}
			return a.conclude(cmd.Context(), w)
		})
	}
	return a.remote(cmd)
}

const printsAtTheEnd = "With -o, a workflow is printed as it ends, and all else goes to standard error."

// await attends a workflow, and then prints it if -o asks for that.
func (a *app) await(ctx context.Context, w *api.Workflow, show view, out *printer) (*api.Workflow, error) {
	show.out = a.beside(out)
	w, err := a.attend(ctx, w, show, show.screen())
	switch {
	case err != nil || out.format == "":
		return w, err
	case out.structured():
		return w, a.printWhole(ctx, out, w)
	}
	return w, out.printOne(w, w.Metadata.Name, "")
}

// printWhole prints a workflow with its spec and all its steps.
func (a *app) printWhole(ctx context.Context, out *printer, w *api.Workflow) error {
	whole, _, err := a.follower(w).read(ctx, api.WorkflowOptions{})
	if err != nil {
		return err
	}
	return out.printOne(whole, whole.Metadata.Name, "")
}
