package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/agent/ui"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/watch"
)

// launcher is what submit, retry, resubmit and `job run` share: the flags -o, --wait, --watch and --log.
type launcher struct {
	*app
	out  *command.Printer
	wait bool
	show watch.View
	// done ends the line that is printed for each workflow, as in "submitted".
	done string
}

func (a *app) launcher(cmd *cobra.Command, done string) *launcher {
	l := &launcher{app: a, out: a.AddOutput(cmd), show: watch.View{Fold: watch.DefaultFolding}, done: done}
	flags := cmd.Flags()
	flags.BoolVarP(&l.wait, "wait", "w", false, "wait for the outcome, and exit with it")
	flags.BoolVar(&l.show.Tree, "watch", false, "as --wait, showing the steps")
	flags.BoolVar(&l.show.Logs, "log", false, "as --wait, showing the logs")
	return l
}

// launch starts a workflow for each item and then, if asked to, waits for each.
func launch[T any](l *launcher, cmd *cobra.Command, items []T, start func(T) (*api.Workflow, error)) error {
	waits := l.wait || l.show.Tree || l.show.Logs
	// Under -o json or yaml, a workflow that is waited for is printed only once, at its end.
	printsLater := waits && l.out.Structured()
	var started []*api.Workflow
	refused := command.Each(l.Env, cmd, items, func(item T) error {
		w, err := start(item)
		if err != nil {
			return err
		}
		l.printWarnings(w)
		started = append(started, w)
		if printsLater {
			return nil
		}
		if err := l.out.PrintOne(w, w.Metadata.Name, l.doneLine(w, l.done)); err != nil || l.out.Format != "" {
			return err
		}
		// Only a person gets the link to the web UI.
		_, err = fmt.Fprintln(l.Stderr, "  "+l.Client.Address()+ui.WorkflowPath(w.Metadata.Namespace, w.Metadata.Name))
		return err
	})
	if !waits {
		return refused
	}

	outcome := command.Each(l.Env, cmd, started, func(w *api.Workflow) error { return l.await(cmd.Context(), w, l.show, l.out, printsLater) })
	return command.Worse(refused, outcome)
}

// printWarnings prints the warnings that came with a workflow, and takes them out of it.
func (a *app) printWarnings(w *api.Workflow) {
	for _, warning := range w.Warnings {
		a.Warnf("%s", warning)
	}
	w.Warnings = nil
}
