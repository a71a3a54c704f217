package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec/manifest"
)

const freeLoopbackPort = "127.0.0.1:0"

var errInterrupted = errors.New("interrupted")

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE...",
		Short: "Run workflows on a throw-away agent, and exit with their outcome",
		Long: `Run the files' workflows one after another on a throw-away agent, showing their steps and logs.
Ctrl-C stops the workflow and lets its exit handlers run; a second Ctrl-C terminates it.`,
		Example: "  weir run examples/hello.yaml -p name=Ada",
		Args:    arguments(1, unlimited),
	}
	changes, f, fold := addOverrides(cmd), addAgentFlags(cmd, "off"), addFold(cmd)
	cmd.Flags().StringVarP(&a.config.Namespace, "namespace", "n", a.config.Namespace, "the namespace of objects that name none")

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		config, err := a.agentConfig(cmd, f)
		if err != nil {
			return err
		}
		bundle, err := a.loadWorkflows(paths, changes)
		if err != nil {
			return err
		}

		a.makeRoom(bundle, config.Resources)

		signals, release := catchSignals()
		defer release()
		config.Dev, config.HTTPAddr, config.RPCAddr = true, freeLoopbackPort, freeLoopbackPort
		running, err := agent.Start(cmd.Context(), config)
		if err != nil {
			return err
		}
		defer func() {
			if failure := shutDown(running); failure != nil {
				a.warnf("%v", failure)
			}
		}()
		a.embedded = running.HTTPAddr()
		if a.client, err = api.New(api.Config{Addresses: []string{a.embedded}, Namespace: a.config.Namespace}); err != nil {
			return err
		}
		show := view{out: a.stdout, tree: true, logs: true, fold: fold()}
		if show.noted, err = a.checkImages(bundle, running.Drivers()[0], running.RunsImages()); err != nil {
			return err
		}
		return a.runAll(cmd.Context(), bundle, show, signals)
	}
	return cmd
}

// runAll runs the workflows in turn. A failure does not keep the next from running; a signal does.
func (a *app) runAll(ctx context.Context, bundle *manifest.Bundle, show view, signals <-chan os.Signal) (outcome error) {
	if err := a.prepare(ctx, bundle); err != nil {
		return err
	}
	for _, source := range bundle.Workflows {
		if len(signals) > 0 {
			return errInterrupted
		}
		// The agent is thrown away, so archiving could only take logs that have yet to be shown.
		source.Spec.TTLStrategy = nil
		w, err := a.submit(ctx, bundle, source)
		if err != nil {
			return err
		}
		if err = a.runOne(ctx, w, show, signals); errors.Is(err, errFailed) {
			outcome = err
		} else if err != nil {
			return err
		}
	}
	return outcome
}

// runOne attends a workflow, and ends it more firmly with each signal.
func (a *app) runOne(ctx context.Context, w *api.Workflow, show view, signals <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	screen := show.screen()
	var ended *api.Workflow
	done := make(chan error, 1)
	go func() {
		var err error
		ended, err = a.attend(ctx, w, show, screen)
		done <- err
	}()

	for caught := 0; ; caught++ {
		select {
		case err := <-done:
			switch {
			case caught > 0:
				return errInterrupted
			case err != nil:
				return err
			}
			return a.conclude(ctx, ended)
		case <-signals:
			if caught >= len(escalation) || !a.escalate(ctx, w, screen, escalation[caught]) {
				cancel()
			}
		}
	}
}

// ending is a way to end a workflow early.
type ending struct {
	act  action
	news string
}

var escalation = []ending{
	{(*api.Client).Stop, "stopping; exit handlers will run. Press Ctrl-C again to skip them"},
	{(*api.Client).Terminate, "terminating. Press Ctrl-C again to stop waiting for the tasks"},
}

// escalate reports whether the workflow is now ending, or has ended by itself.
func (a *app) escalate(ctx context.Context, w *api.Workflow, screen *render.Screen, how ending) bool {
	_, err := how.act(a.clientOf(w), ctx, w.Metadata.Name, api.WriteOptions{})
	screen.Aside(func() {
		if err == nil {
			a.notef("%s", how.news)
		} else if api.CodeOf(err) != api.CodeConflict {
			a.warnf("%v", err)
		}
	})
	return err == nil || api.CodeOf(err) == api.CodeConflict
}
