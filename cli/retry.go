package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
)

func (a *app) retryCommand(archived bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry WORKFLOW...",
		Short: "Run the failed parts of finished workflows again",
		Long: `Run the failed parts of finished workflows again, and what follows them, under the same name. One in the archive comes back out.
The command returns at once: the steps are reset in the background, as "weir get" shows.
With -p, the successful steps of a reopened step group or loop run again only if they would be given something else.
--restart-successful works on a workflow that succeeded, too.`,
		Example: "  weir retry @latest -p mirror=eu --watch\n  weir retry @latest --restart-successful --node-field-selector templateName=build",
		Args:    command.Arguments(1, command.Unlimited),
	}
	options := api.RetryOptions{Archived: archived}
	addParameters(cmd, &options.Parameters)
	cmd.Flags().BoolVar(&options.RestartSuccessful, "restart-successful", false, "also rerun the successful steps of --node-field-selector, and what follows them")
	addSelector(cmd, &options.NodeFieldSelector, "with --restart-successful, the steps")
	l := a.launcher(cmd, "is being retried")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return launch(l, cmd, names, func(name string) (*api.Workflow, error) {
			return a.Client.Retry(cmd.Context(), a.rerunKey(cmd.Context(), name, archived), options)
		})
	}
	return command.WithCheck(a.remote(cmd), func() error {
		if options.RestartSuccessful && options.NodeFieldSelector == "" {
			return errors.New("--restart-successful needs --node-field-selector to say which steps; `weir resubmit` runs them all")
		}
		return nil
	})
}

func (a *app) resubmitCommand(archived bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resubmit WORKFLOW...",
		Short:   "Start new workflows from the specs of earlier ones",
		Long:    "Start new workflows, with new names, from the specs of earlier ones. A name that no live workflow has is looked for in the archive.",
		Example: "  weir resubmit @latest -p day=tuesday\n  weir resubmit @latest --memoized --watch",
		Args:    command.Arguments(1, command.Unlimited),
	}
	options := api.ResubmitOptions{Archived: archived}
	addParameters(cmd, &options.Parameters)
	cmd.Flags().BoolVar(&options.Memoized, "memoized", false, "keep the successful steps of a failed workflow that would be given the same, and run only the rest")
	l := a.launcher(cmd, "submitted")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return launch(l, cmd, names, func(name string) (*api.Workflow, error) {
			return a.Client.Resubmit(cmd.Context(), a.rerunKey(cmd.Context(), name, archived), options)
		})
	}
	return a.remote(cmd)
}
