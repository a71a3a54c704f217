package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop WORKFLOW...",
		Short: "End workflows, letting their exit handlers run",
		Long: `End workflows, letting their exit handlers run. The command does not wait for either.
With --node-field-selector, only fail the waiting suspend steps that it matches.`,
		Example: "  weir stop @latest\n  weir stop @latest --node-field-selector displayName=approve --message 'not today'",
	}
	selector := addSelector(cmd, "fail only the suspend steps")
	message := cmd.Flags().StringP("message", "m", "", "give those steps this `TEXT` as their message")
	a.acts(cmd, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		w, err := a.client.Stop(ctx, name, api.StopOptions{NodeFieldSelector: *selector, Message: *message})
		if *selector != "" {
			return w, "had the selected steps stopped", err
		}
		return w, "is stopping", err
	})
	return checked(cmd, func() error {
		if *message != "" && *selector == "" {
			return errors.New("--message is for the steps of --node-field-selector, which is missing")
		}
		return nil
	})
}

func (a *app) terminateCommand() *cobra.Command {
	return a.actionCommand("terminate", "End workflows without their exit handlers, and return at once", "is terminating", (*api.Client).Terminate)
}

func (a *app) deleteCommand() *cobra.Command {
	return a.actionCommand("delete", "Remove workflows, terminating those that still run", "deleted", (*api.Client).DeleteWorkflow)
}

// action is a method of api.Client that acts on a named workflow.
type action func(*api.Client, context.Context, string, api.WriteOptions) (*api.Workflow, error)

func (a *app) actionCommand(verb, short, done string, act action) *cobra.Command {
	return a.acts(&cobra.Command{Use: verb + " WORKFLOW...", Short: short}, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		w, err := act(a.client, ctx, name, api.WriteOptions{})
		return w, done, err
	})
}

// acts makes cmd do something to each workflow that it names, and say what was done.
func (a *app) acts(cmd *cobra.Command, act func(ctx context.Context, name string) (w *api.Workflow, done string, err error)) *cobra.Command {
	out := a.printer(cmd)
	cmd.Args = arguments(1, unlimited)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		names, err := a.distinct(cmd.Context(), names)
		if err != nil {
			return err
		}
		return each(a, cmd, names, func(name string) error {
			w, done, err := act(cmd.Context(), name)
			if err != nil {
				return a.pointToArchive(cmd.Context(), name, err)
			}
			return out.printOne(w, w.Metadata.Name, a.did(w, done))
		})
	}
	return a.remote(cmd)
}

// distinct names each workflow once. An action that is repeated may do more: a second resume approves the waiting steps.
func (a *app) distinct(ctx context.Context, names []string) (once []string, err error) {
	seen := map[string]bool{}
	for _, name := range names {
		if name == api.Latest && len(names) > 1 {
			w, err := a.find(ctx, name)
			if err != nil {
				return nil, err
			}
			name = w.Metadata.Name
		}
		if !seen[name] {
			seen[name], once = true, append(once, name)
		}
	}
	return once, nil
}
