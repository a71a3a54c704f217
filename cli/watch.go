package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/watch"
)

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch WORKFLOW",
		Short: "Show a workflow's steps as they change, and exit with its outcome",
		Long:  "Show a workflow's steps as they change, and exit with its outcome.\n" + outputHelp,
		Args:  command.Arguments(1, 1),
	}
	out, fold := a.AddOutput(cmd), watch.AddFold(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		w, err := a.findAnywhere(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return a.await(cmd.Context(), w, watch.View{Tree: true, Fold: fold()}, out, out.Format != "")
	}
	return a.remote(cmd)
}

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait WORKFLOW...",
		Short: "Wait for workflows, and exit 1 if any failed",
		Long:  "Wait for workflows, and exit 1 if any ended as Failed or Error.\n" + outputHelp,
		Args:  command.Arguments(1, command.Unlimited),
	}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		// A wrong name is reported now, not after the hours that the others may take.
		var found []*api.Workflow
		if err := command.Each(a.Env, cmd, names, func(name string) error {
			w, err := a.findAnywhere(cmd.Context(), name)
			found = append(found, w)
			return err
		}); err != nil {
			return err
		}
		return command.Each(a.Env, cmd, found, func(w *api.Workflow) error {
			return a.await(cmd.Context(), w, watch.View{}, out, out.Format != "")
		})
	}
	return a.remote(cmd)
}

const outputHelp = "With -o, a workflow is printed as it ends, and all else goes to standard error."

// await shows a workflow until it has finished, prints it to out if printsAtEnd is set, and returns its outcome.
func (a *app) await(ctx context.Context, w *api.Workflow, show watch.View, out *command.Printer, printsAtEnd bool) error {
	show.Out = a.TextStream(out)
	ended, err := a.watcher.Show(ctx, w, show, show.NewScreen())
	if err != nil {
		return err
	}
	if printsAtEnd && out.Structured() {
		// So far only its header has been read.
		err = watch.NewFollower(a.Env, ended).Whole(ctx, out.PrintDocument)
	} else if printsAtEnd {
		err = out.PrintOne(ended, ended.Metadata.Name, "")
	}
	if err != nil {
		return err
	}
	return a.watcher.Outcome(ctx, ended)
}
