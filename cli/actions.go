package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

func (a *app) stopCommand() *cobra.Command {
	return a.actionCommand("stop", "End workflows, letting their exit handlers run", "is stopping", (*api.Client).Stop)
}

func (a *app) terminateCommand() *cobra.Command {
	return a.actionCommand("terminate", "End workflows without their exit handlers", "is terminating", (*api.Client).Terminate)
}

func (a *app) deleteCommand() *cobra.Command {
	return a.actionCommand("delete", "Remove workflows, terminating those that still run", "deleted", (*api.Client).DeleteWorkflow)
}

// action is a method of api.Client that acts on a named workflow.
type action func(*api.Client, context.Context, string, api.WriteOptions) (*api.Workflow, error)

func (a *app) actionCommand(verb, short, done string, act action) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " WORKFLOW...", Short: short, Args: arguments(1, unlimited)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return each(a, cmd, names, func(name string) error {
			w, err := act(a.client, cmd.Context(), name, api.WriteOptions{})
			if err != nil {
				return err
			}
			return out.printOne(w, w.Metadata.Name, a.did(w, done))
		})
	}
	return a.remote(cmd)
}
