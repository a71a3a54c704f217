package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
)

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop WORKFLOW...",
		Short: "End workflows, letting their exit handlers run",
		Long: `End workflows, letting their exit handlers run. The command does not wait for either.
With --node-field-selector, only fail the waiting suspend steps that it matches.`,
		Example: "  weir stop @latest\n  weir stop @latest --node-field-selector displayName=approve --message 'not today'",
	}
	var options api.StopOptions
	addSelector(cmd, &options.NodeFieldSelector, "fail only the suspend steps")
	cmd.Flags().StringVarP(&options.Message, "message", "m", "", "give those steps this `TEXT` as their message")
	a.changeWorkflows(cmd, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		w, err := a.Client.Stop(ctx, name, options)
		if options.NodeFieldSelector != "" {
			return w, "had the selected steps stopped", err
		}
		return w, "is stopping", err
	})
	return command.WithCheck(cmd, func() error {
		if options.Message != "" && options.NodeFieldSelector == "" {
			return errors.New("--message is for the steps of --node-field-selector, which is missing")
		}
		return nil
	})
}

func (a *app) terminateCommand() *cobra.Command {
	return a.workflowVerb("terminate", "End workflows without their exit handlers, and return at once", "is terminating", (*api.Client).Terminate)
}

func (a *app) deleteCommand() *cobra.Command {
	return a.workflowVerb("delete", "Remove workflows outside the archive, terminating those that still run", "deleted", (*api.Client).DeleteWorkflow)
}
