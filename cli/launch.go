package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/agent/ui"
	"github.com/weirflow/weir/api"
)

// launcher is what the commands that set workflows running share: the flags -o, --wait, --watch and --log.
type launcher struct {
	*app
	out  *printer
	wait bool
	show view
	// done says what became of a workflow.
	done string
}

func (a *app) launcher(cmd *cobra.Command, done string) *launcher {
	l, flags := &launcher{app: a, out: a.printer(cmd), done: done}, cmd.Flags()
	flags.BoolVarP(&l.wait, "wait", "w", false, "wait for the outcome, and exit with it")
	flags.BoolVar(&l.show.tree, "watch", false, "as --wait, showing the steps")
	flags.BoolVar(&l.show.logs, "log", false, "as --wait, showing the logs")
	return l
}

// launch starts a workflow for each item and then, if asked to, waits for each.
func launch[T any](l *launcher, cmd *cobra.Command, items []T, start func(T) (*api.Workflow, error)) error {
	ctx, show := cmd.Context(), l.show
	waits := l.wait || show.tree || show.logs
	// An object that is waited for is printed once, as it ends.
	printsLater := waits && l.out.structured()
	var started []*api.Workflow
	refused := each(l.app, cmd, items, func(item T) error {
		w, err := start(item)
		if err != nil {
			return err
		}
		l.warnOf(w)
		started = append(started, w)
		if printsLater {
			return nil
		}
		if err := l.out.printOne(w, w.Metadata.Name, l.did(w, l.done)); err != nil || l.out.format != "" {
			return err
		}
		_, err = fmt.Fprintln(l.stderr, "  "+l.client.Address()+ui.WorkflowPath(w.Metadata.Namespace, w.Metadata.Name))
		return err
	})
	if !waits {
		return refused
	}

	show.fold, show.out = defaultFolding, l.beside(l.out)
	outcome := each(l.app, cmd, started, func(w *api.Workflow) error {
		ended, err := l.attend(ctx, w, show, show.screen())
		if err == nil && printsLater {
			err = l.printWhole(ctx, l.out, ended)
		}
		if err != nil {
			return err
		}
		return l.conclude(ctx, ended)
	})
	return graver(refused, outcome)
}

// warnOf prints the warnings that came with a workflow, and takes them out of it.
func (a *app) warnOf(w *api.Workflow) {
	for _, warning := range w.Warnings {
		a.warnf("%s", warning)
	}
	w.Warnings = nil
}
