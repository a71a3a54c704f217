package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch WORKFLOW",
		Short: "Show a workflow's steps as they change, and exit with its outcome",
		Args:  arguments(1, 1),
	}
	fold := addFold(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		w, err := a.findAnywhere(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		show := view{out: a.stdout, tree: true, fold: fold()}
		if w, err = a.attend(cmd.Context(), w, show, show.screen()); err != nil {
			return err
		}
		return a.conclude(cmd.Context(), w)
	}
	return a.remote(cmd)
}

func (a *app) waitCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:   "wait WORKFLOW...",
		Short: "Wait for workflows, and exit 1 if any failed",
		Args:  arguments(1, unlimited),
		RunE: func(cmd *cobra.Command, names []string) error {
			// A wrong name is told now, not after the hours that the others may take.
			var found []*api.Workflow
			if err := each(a, cmd, names, func(name string) error {
				w, err := a.findAnywhere(cmd.Context(), name)
				found = append(found, w)
				return err
			}); err != nil {
				return err
			}
			show := view{out: a.stdout}
			return each(a, cmd, found, func(w *api.Workflow) error {
				w, err := a.attend(cmd.Context(), w, show, show.screen())
				if err == nil && w.Status.Phase.Bad() {
					return errFailed
				}
				return err
			})
		},
	})
}
