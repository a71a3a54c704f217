// Package local is `weir run`, which runs workflows on an agent inside this process and then throws the agent away.
//
// Start reading at Command. inputs.go and stubs.go decide what runs, and recorder.go saves what it leaves, with package results.
// Package preview is --dry-run.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/agentcmd"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/cli/local/preview"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/cli/watch"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/stub"
)

const freeLoopbackPort = "127.0.0.1:0"

var errInterrupted = errors.New("interrupted")

type runner struct {
	*command.Env
	inputs    *inputs
	recorder  *recorder
	watcher   *watch.Watcher
	show      watch.View
	skipWaits bool
	// screen is that of the workflow that is being shown, if any is yet.
	screen atomic.Pointer[render.Screen]
	// warned holds what warnOfMissing has warned of.
	warned sync.Map
}

// Command returns `weir run`.
func Command(env *command.Env) *cobra.Command {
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
		Args: command.Arguments(1, command.Unlimited),
	}
	r := &runner{Env: env, inputs: addInputs(env, cmd), recorder: newRecorder(env, cmd), watcher: &watch.Watcher{Env: env}}
	flags := cmd.Flags()
	flags.BoolVar(&r.skipWaits, "skip-waits", false, "set the clock forward through backoffs and timed suspends, whenever no task runs")
	dryRun := flags.Bool("dry-run", false, "print the steps and their commands as far as they can be known, and run nothing")
	nodeFlags := agentcmd.AddFlags(cmd, "off", "node-label")
	fold, namespace := watch.AddFold(cmd), command.AddNamespace(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		r.Config.Namespace = cmp.Or(*namespace, r.Config.Namespace)
		config, err := nodeFlags.Config(env, cmd)
		if err != nil {
			return err
		}
		if *dryRun && (r.recorder.dir != "" || r.recorder.junitFile != "") {
			return command.Usagef("--dry-run runs nothing, so it has nothing for --output-dir or --junit")
		}
		r.show = watch.View{Out: r.TextStream(r.recorder.out), Tree: true, Logs: true, Fold: fold()}
		bundle, err := r.inputs.loadBundle(paths)
		switch {
		case err != nil:
			return r.recorder.close(err)
		case *dryRun:
			return r.preview(bundle)
		}
		return r.recorder.close(r.run(cmd.Context(), config, bundle))
	}
	return cmd
}

// run starts the agent, runs the workflows on it, and stops it.
func (r *runner) run(ctx context.Context, config agent.Config, bundle *manifest.Bundle) error {
	if err := r.recorder.open(bundle.Workflows); err != nil {
		return err
	}
	signals, release := agentcmd.CatchSignals()
	defer release()
	config.Dev = true
	config.HTTPAddr, config.RPCAddr = freeLoopbackPort, freeLoopbackPort
	config.Local = &server.Local{SkipWaits: r.skipWaits, Ignored: r.warnOfMissing}
	running, err := agent.Start(ctx, config)
	if err != nil {
		return err
	}
	defer func() {
		if failure := agentcmd.ShutDown(running); failure != nil {
			r.Warnf("%v", failure)
		}
	}()
	if unused := running.UnusedImageFlags(); unused != "" {
		r.Warnf("%s", unused)
	}
	r.watcher.ClockAhead = running.Ahead
	r.watcher.ShellVariables = "WEIR_ADDR=http://" + running.HTTPAddr()
	token, file := running.PrivateToken()
	if file != "" {
		r.watcher.ShellVariables += " " + agentcmd.TokenFrom(file)
	}
	if r.Client, err = api.New(api.Config{Addresses: []string{running.HTTPAddr()}, Token: token, Namespace: r.Config.Namespace}); err != nil {
		return err
	}
	// With stubs, no step may reach a template with an image. If one does after all, the node refuses it.
	r.show.OmitNotes, err = checkImages(r.Env, bundle, running.Drivers(), running.RunsImages(), running.WhyNoImages())
	if err != nil && len(r.inputs.stubs) == 0 {
		return err
	}
	return r.runAll(ctx, bundle, signals)
}

// runAll runs the workflows in turn. A failure does not keep the next from running; a signal does.
func (r *runner) runAll(ctx context.Context, bundle *manifest.Bundle, signals <-chan os.Signal) (outcome error) {
	for _, namespace := range files.Namespaces(r.Env, bundle) {
		if _, err := files.Store(ctx, r.Env, r.Client.InNamespace(namespace), bundle, api.ApplyOptions{CreateOnly: true}); err != nil {
			return err
		}
	}
	for _, source := range bundle.Workflows {
		if len(signals) > 0 {
			return errInterrupted
		}
		w, err := files.Submit(ctx, r.Env, bundle, source, nil, api.SubmitOptions{})
		if err != nil {
			return err
		}
		err = r.runOne(ctx, w, signals)
		if failure := r.recorder.record(ctx, w, r.inputs.stubs); failure != nil {
			r.Errorf("not all results were kept: %v", failure)
			outcome = command.ErrFailed
		}
		if errors.Is(err, command.ErrFailed) {
			outcome = err
		} else if err != nil {
			return err
		}
	}
	r.recorder.warnOfUnused(r.inputs.stubs)
	if skipped := r.watcher.ClockAhead(); skipped > 0 {
		r.Notef("skipped %s of waiting", render.Duration(skipped.Round(time.Second)))
	}
	return outcome
}

// runOne shows a workflow until it has finished, and ends it more firmly with each signal.
func (r *runner) runOne(ctx context.Context, w *api.Workflow, signals <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	screen := r.show.NewScreen()
	r.screen.Store(screen)
	var ended *api.Workflow
	done := make(chan error, 1)
	go func() {
		var err error
		ended, err = r.watcher.Show(ctx, w, r.show, screen)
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
			return r.watcher.Outcome(ctx, ended)
		case <-signals:
			if ending := r.escalate(ctx, w, screen, caught); !ending {
				cancel()
			}
		}
	}
}

// escalate stops a workflow at the first signal, and terminates it at the second. earlier counts the signals before this one.
// It reports whether the workflow is now ending, or has ended by itself.
func (r *runner) escalate(ctx context.Context, w *api.Workflow, screen *render.Screen, earlier int) bool {
	var err error
	var message string
	switch earlier {
	case 0:
		_, err = r.ClientFor(w).Stop(ctx, w.Metadata.Name, api.StopOptions{})
		message = "stopping; exit handlers will run. Press Ctrl-C again to skip them"
	case 1:
		_, err = r.ClientFor(w).Terminate(ctx, w.Metadata.Name, api.WriteOptions{})
		message = "terminating. Press Ctrl-C again to stop waiting for the tasks"
	default:
		return false
	}
	screen.Aside(func() {
		if err == nil {
			r.Note(message)
		} else if api.CodeOf(err) != api.CodeConflict {
			r.Warnf("%v", err)
		}
	})
	return err == nil || api.CodeOf(err) == api.CodeConflict
}

// warnOfMissing warns once of each thing that tasks ask for and this machine does not have. The agent calls it.
func (r *runner) warnOfMissing(what string) {
	if _, warned := r.warned.LoadOrStore(what, true); warned {
		return
	}
	warn := func() { r.Warnf("a task asks for %s, which this machine lacks; it runs all the same", what) }
	if screen := r.screen.Load(); screen != nil {
		screen.Aside(warn)
	} else {
		warn()
	}
}

// preview prints what each workflow would run, for --dry-run.
func (r *runner) preview(bundle *manifest.Bundle) error {
	for _, source := range bundle.Workflows {
		namespace := cmp.Or(source.Metadata.Namespace, r.Config.Namespace, api.DefaultNamespace)
		w, err := preview.Of(source, bundle, namespace, r.show.Fold.Loops)
		if err != nil {
			return fmt.Errorf("workflow %s: %w", stub.ObjectName(source.Metadata), err)
		}
		if err := r.recorder.out.PrintBlock(w, w.Name, w.Lines(r.Stdout.Page())); err != nil {
			return err
		}
	}
	return nil
}
