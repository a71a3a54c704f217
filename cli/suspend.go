package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
)

func (a *app) suspendCommand() *cobra.Command {
	return a.workflowVerb("suspend", "Let no further step of workflows start; running tasks go on", "suspended", (*api.Client).Suspend)
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume WORKFLOW...",
		Short: "Let suspended workflows, or else their waiting suspend steps, go on",
		Long: `Undo "weir suspend", and name the suspend steps that still wait.
Of a workflow that is not suspended, end every waiting suspend step as Succeeded, timed ones included.`,
		Example: "  weir resume @latest\n  weir resume @latest --node-field-selector displayName=approve",
	}
	var options api.ResumeOptions
	addSelector(cmd, &options.NodeFieldSelector, "resume only the suspend steps")
	cmd.Flags().BoolVar(&options.SuspensionOnly, "suspension-only", false, "end no suspend step, even if the workflow is not suspended")
	a.changeWorkflows(cmd, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		w, err := a.Client.Resume(ctx, name, options)
		if err != nil {
			return nil, "", err
		}
		a.printWarnings(w)
		if options.NodeFieldSelector != "" {
			return w, "had the selected steps resumed", nil
		}
		return w, "resumed", nil
	})
	return command.WithCheck(cmd, func() error {
		if options.SuspensionOnly && options.NodeFieldSelector != "" {
			return errors.New("--suspension-only leaves every step waiting, so it takes no --node-field-selector")
		}
		return nil
	})
}

func (a *app) setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set WORKFLOW... --node-field-selector SELECTOR",
		Short: "Give waiting suspend steps their outputs, a message or an outcome",
		Long: `Give waiting suspend steps their outputs, a message or an outcome, as "argo node set" does.
Without --phase the steps go on waiting, until "weir resume".`,
		Example: "  weir set @latest --node-field-selector displayName=approve -p verdict=yes --phase Succeeded",
	}
	var options api.SetOptions
	addSelector(cmd, &options.NodeFieldSelector, "change the suspend steps")
	flags := cmd.Flags()
	flags.VarP((*parameterList)(&options.OutputParameters), "output-parameter", "p", "supply an output, as `NAME=VALUE` (repeatable)")
	flags.Var(command.OneOf(&options.Phase, command.FinishedPhases...), "phase", "end the steps in this `PHASE`: Succeeded, Failed or Error")
	flags.StringVarP(&options.Message, "message", "m", "", "give the steps this `TEXT` as their message")
	a.changeWorkflows(cmd, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		w, err := a.Client.Set(ctx, name, options)
		return w, "had the selected steps set", err
	})
	return command.WithCheck(cmd, func() error {
		switch {
		case options.NodeFieldSelector == "":
			return errors.New("--node-field-selector must say which steps to change, as in displayName=approve")
		case options.Phase == "" && options.Message == "" && len(options.OutputParameters) == 0:
			return errors.New("there is nothing to set: give --output-parameter, --phase or --message")
		}
		return nil
	})
}
