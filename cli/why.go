package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/cli/watch"
	"github.com/weirflow/weir/internal/lists"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why WORKFLOW",
		Short: "Say what each unfinished step of a workflow waits for, or which step failed it",
		Long: `Say what each unfinished step of a workflow waits for. Beyond ten steps that wait for the same, the rest are counted.
If only a person can move the workflow on, it ends with the commands that help.
Of a workflow that has failed it shows the step at fault and that step's last lines. It exits 0 whatever the workflow's phase.`,
		Example: "  weir why @latest",
		Args:    command.Arguments(1, 1),
	}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		w, err := a.findAnywhere(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		why, err := watch.NewFollower(a.Env, w).Why(cmd.Context())
		if err != nil {
			return err
		}
		err = out.Print(why, lists.Map(why.Waits, func(w api.Wait) string { return w.Step }), func() []string {
			return a.watcher.ExplainWaits(a.Stdout.Page(), why)
		})
		if err != nil || out.Format != "" || !why.Phase.Bad() {
			return err
		}
		return a.explainFailure(cmd.Context(), w)
	}
	return a.remote(cmd)
}

func (a *app) explainFailure(ctx context.Context, w *api.Workflow) error {
	// It may have failed only after its header was read.
	w, _, err := watch.NewFollower(a.Env, w).Read(ctx, watch.HeaderOnly)
	if err != nil {
		return err
	}
	if w.Status.Message != "" {
		a.Stdout.Print("  " + render.OneLine(w.Status.Message))
	}
	a.watcher.ShowFailedStep(ctx, w, a.Stdout)
	return nil
}
