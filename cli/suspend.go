package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

func (a *app) suspendCommand() *cobra.Command {
	return a.actionCommand("suspend", "Let no further step of workflows start; running tasks go on", "suspended", (*api.Client).Suspend)
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume WORKFLOW...",
		Short:   "Let suspended workflows and their waiting suspend steps go on",
		Long:    "Undo \"weir suspend\", and end every waiting suspend step as Succeeded.",
		Example: "  weir resume @latest\n  weir resume @latest --node-field-selector displayName=approve",
	}
	selector := addSelector(cmd, "resume only the suspend steps")
	return a.acts(cmd, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		w, err := a.client.Resume(ctx, name, api.ResumeOptions{NodeFieldSelector: *selector})
		if *selector != "" {
			return w, "had the selected steps resumed", err
		}
		return w, "resumed", err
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
	selector, flags := addSelector(cmd, "change the suspend steps"), cmd.Flags()
	flags.VarP((*parameterList)(&options.OutputParameters), "output-parameter", "p", "supply an output, as `NAME=VALUE` (repeatable)")
	flags.Var(oneOf(&options.Phase, finishedPhases...), "phase", "end the steps in this `PHASE`: Succeeded, Failed or Error")
	flags.StringVarP(&options.Message, "message", "m", "", "give the steps this `TEXT` as their message")
	a.acts(cmd, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		options.NodeFieldSelector = *selector
		w, err := a.client.Set(ctx, name, options)
		return w, "had the selected steps set", err
	})
	return checked(cmd, func() error {
		switch {
		case *selector == "":
			return errors.New("--node-field-selector must say which steps to change, as in displayName=approve")
		case options.Phase == "" && options.Message == "" && len(options.OutputParameters) == 0:
			return errors.New("there is nothing to set: give --output-parameter, --phase or --message")
		}
		return nil
	})
}
