package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/preview"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/stub"
)

const freeLoopbackPort = "127.0.0.1:0"

var errInterrupted = errors.New("interrupted")

// runner is one `weir run`.
type runner struct {
	*app
	files     *runFiles
	keeper    *keeper
	lacks     lacks
	show      view
	skipWaits bool
}

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE|FOLDER...",
		Short: "Run workflows on a throw-away agent, and exit with their outcome",
		Long: `Run the files' workflows one after another on a throw-away agent, showing their steps and logs.
If the files hold no Workflow, their only template with an entrypoint, or CronWorkflow, is run.
Ctrl-C stops the workflow and lets its exit handlers run; a second Ctrl-C terminates it.
A failed run ends with the step that caused the failure, its exit code and its last ten log lines.`,
		Example: `  weir run examples/hello.yaml -p name=Ada
  weir run examples/release --dry-run
  weir run examples/release --stubs examples/release/happy.stubs.yaml --stub test=1,0 --skip-waits --junit report.xml`,
		Args: arguments(1, unlimited),
	}
	r := &runner{app: a, files: addRunFiles(cmd), keeper: a.addKeeper(cmd), lacks: lacks{app: a}}
	flags := cmd.Flags()
	flags.BoolVar(&r.skipWaits, "skip-waits", false, "set the clock forward through backoffs and timed suspends, whenever no task runs")
	dryRun := flags.Bool("dry-run", false, "print the steps and their commands as far as they can be known, and run nothing")
	f, fold := addAgentFlags(cmd, "off", "node-label"), addFold(cmd)
	namespace := addNamespace(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		a.config.Namespace = cmp.Or(*namespace, a.config.Namespace)
		config, err := a.agentConfig(cmd, f)
		if err != nil {
			return err
		}
		if *dryRun && (r.keeper.dir != "" || r.keeper.junitFile != "") {
			return usagef("--dry-run runs nothing, so it has nothing for --output-dir or --junit")
		}
		r.show = view{out: a.beside(r.keeper.out), tree: true, logs: true, fold: fold()}
		bundle, err := a.loadForRun(paths, r.files)
		switch {
		case err != nil:
			return r.keeper.close(err)
		case *dryRun:
			return r.preview(bundle)
		}
		return r.keeper.close(r.run(cmd.Context(), config, bundle))
	}
	return cmd
}

func (r *runner) run(ctx context.Context, config agent.Config, bundle *manifest.Bundle) error {
	if err := r.keeper.open(bundle.Workflows); err != nil {
		return err
	}
	signals, release := catchSignals()
	defer release()
	config.Dev, config.HTTPAddr, config.RPCAddr = true, freeLoopbackPort, freeLoopbackPort
	config.Local = &server.Local{SkipWaits: r.skipWaits, Ignored: r.lacks.warn}
	running, err := agent.Start(ctx, config)
	if err != nil {
		return err
	}
	defer func() {
		if failure := shutDown(running); failure != nil {
			r.warnf("%v", failure)
		}
	}()
	r.embedded, r.ahead = "WEIR_ADDR=http://"+running.HTTPAddr(), running.Ahead
	token, file := running.PrivateToken()
	if file != "" {
		r.embedded += " " + tokenFrom(file)
	}
	r.client, err = api.New(api.Config{Addresses: []string{running.HTTPAddr()}, Token: token, Namespace: r.config.Namespace})
	if err != nil {
		return err
	}
	// Stubs may keep every step from the images. If one gets there after all, the node refuses it.
	r.show.noted, err = r.checkImages(bundle, running.Drivers(), running.RunsImages())
	if err != nil && len(r.files.stubs) == 0 {
		return err
	}
	return r.runAll(ctx, bundle, signals)
}

// runAll runs the workflows in turn. A failure does not keep the next from running; a signal does.
func (r *runner) runAll(ctx context.Context, bundle *manifest.Bundle, signals <-chan os.Signal) (outcome error) {
	if err := r.prepare(ctx, bundle); err != nil {
		return err
	}
	for _, source := range bundle.Workflows {
		if len(signals) > 0 {
			return errInterrupted
		}
		w, err := r.submit(ctx, bundle, source)
		if err != nil {
			return err
		}
		err = r.runOne(ctx, w, signals)
		if failure := r.keeper.keep(ctx, w, r.files.stubs); failure != nil {
			r.say(render.Red, "error", "not all results were kept: %v", failure)
			outcome = errFailed
		}
		if errors.Is(err, errFailed) {
			outcome = err
		} else if err != nil {
			return err
		}
	}
	r.keeper.warnOfUnused(r.files.stubs)
	if skipped := r.ahead(); skipped > 0 {
		r.notef("skipped %s of waiting", render.Duration(skipped.Round(time.Second)))
	}
	return outcome
}

// runOne attends a workflow, and ends it more firmly with each signal.
func (r *runner) runOne(ctx context.Context, w *api.Workflow, signals <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	screen := r.show.screen()
	r.lacks.screen.Store(screen)
	var ended *api.Workflow
	done := make(chan error, 1)
	go func() {
		var err error
		ended, err = r.attend(ctx, w, r.show, screen)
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
			return r.conclude(ctx, ended)
		case <-signals:
			if caught >= len(escalation) || !r.escalate(ctx, w, screen, escalation[caught]) {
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
	{stopWhole, "stopping; exit handlers will run. Press Ctrl-C again to skip them"},
	{(*api.Client).Terminate, "terminating. Press Ctrl-C again to stop waiting for the tasks"},
}

func stopWhole(client *api.Client, ctx context.Context, name string, options api.WriteOptions) (*api.Workflow, error) {
	return client.Stop(ctx, name, api.StopOptions{WriteOptions: options})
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

// prepare creates the bundle's other objects where they are absent.
func (a *app) prepare(ctx context.Context, bundle *manifest.Bundle) error {
	for _, namespace := range a.namespaces(bundle) {
		if _, err := a.store(ctx, a.client.InNamespace(namespace), bundle, api.ApplyOptions{CreateOnly: true}); err != nil {
			return err
		}
	}
	return nil
}

// submit starts one of the bundle's workflows, on an agent that stores the bundle's other objects as they are.
func (a *app) submit(ctx context.Context, bundle *manifest.Bundle, source *spec.Workflow) (*api.Workflow, error) {
	return a.submitWith(ctx, bundle, source, nil, api.SubmitOptions{})
}

// preview is --dry-run.
func (r *runner) preview(bundle *manifest.Bundle) error {
	for i, source := range bundle.Workflows {
		namespace := cmp.Or(source.Metadata.Namespace, r.config.Namespace, api.DefaultNamespace)
		w, err := preview.Of(source, bundle, namespace, r.show.fold.loops)
		if err != nil {
			return fmt.Errorf("workflow %s: %w", stub.ObjectName(source.Metadata), err)
		}
		err = r.keeper.out.print(w, []string{w.Name}, func() []string {
			return slices.Concat(make([]string, min(i, 1)), w.Lines(r.stdout.page()))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
