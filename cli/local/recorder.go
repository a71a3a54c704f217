package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/local/results"
	"github.com/weirflow/weir/cli/watch"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/stub"
)

// recorder saves what -o, --output-dir and --junit ask for, before the agent is thrown away.
type recorder struct {
	*command.Env
	out            *command.Printer
	dir, junitFile string
	junit          results.JUnit
	// names are those of the workflows that have yet to be recorded, in order, and folders are their output folders.
	names, folders []string
	usedStubs      map[string]bool
}

// newRecorder gives cmd the three flags.
func newRecorder(env *command.Env, cmd *cobra.Command) *recorder {
	r := &recorder{Env: env, out: env.AddOutput(cmd), usedStubs: map[string]bool{}}
	cmd.Flags().StringVar(&r.dir, "output-dir", "", "write outputs, artifacts and logs to this `FOLDER`")
	cmd.Flags().StringVar(&r.junitFile, "junit", "", "write a JUnit XML report to this `FILE`")
	return r
}

// open finds out before anything runs whether the results can be written.
func (r *recorder) open(workflows []*spec.Workflow) (err error) {
	r.names = lists.Map(workflows, func(w *spec.Workflow) string { return stub.ObjectName(w.Metadata) })
	if r.dir != "" {
		if r.folders, err = results.Claim(r.dir, r.names); err != nil {
			return fmt.Errorf("--output-dir: %w", err)
		}
	}
	// Should this process be killed, an earlier run's report must not pass for this one's.
	return r.writeJUnit()
}

// record saves the results of the next workflow, even if it has not finished.
func (r *recorder) record(ctx context.Context, w *api.Workflow, stubs stub.Set) (err error) {
	run := &results.Run{Name: r.names[0]}
	r.names = r.names[1:]
	// ctx ends if standard output is closed, which is no reason to lose the files.
	ctx = context.WithoutCancel(ctx)
	client, name := r.ClientFor(w), w.Metadata.Name
	writes := r.dir != "" || r.junitFile != ""
	if writes || len(stubs) > 0 {
		run.Steps, err = command.AllPages(func(page api.Page) ([]api.Step, api.Meta, error) {
			return client.Steps(ctx, name, api.StepListOptions{Page: page})
		})
		r.markUsedStubs(run.Steps, stubs)
	}
	if err != nil || !writes && r.out.Format == "" {
		return err
	}
	follower := watch.NewFollower(r.Env, w)
	if writes {
		err = r.write(ctx, client, follower, run)
	}
	if r.out.Structured() {
		return errors.Join(err, follower.Whole(ctx, r.out.PrintDocument))
	} else if r.out.Format != "" {
		return errors.Join(err, r.out.PrintOne(w, name, ""))
	}
	return err
}

// write adds a workflow to the JUnit report, and fills its output folder if there is one.
func (r *recorder) write(ctx context.Context, client *api.Client, follower *watch.Follower, run *results.Run) error {
	if err := follower.Whole(ctx, func(document io.Reader) error { return command.DecodeShared(document, &run.Workflow) }); err != nil {
		return err
	}
	name := run.Workflow.Metadata.Name
	tails := results.Tails{}
	if r.dir == "" {
		err := eachLine(ctx, client, name, tails.Add)
		r.junit.Add(run, tails)
		return err
	}
	folder := results.NewFolder(r.folders[0], run, func(file io.Writer) error {
		return follower.Whole(ctx, func(document io.Reader) error { return command.CopyJSON(file, document) })
	})
	r.folders = r.folders[1:]
	unread := eachLine(ctx, client, name, func(line api.LogLine) {
		folder.AddLog(line)
		if r.junitFile != "" {
			tails.Add(line)
		}
	})
	r.junit.Add(run, tails)
	artifacts, err := command.AllPages(func(page api.Page) ([]api.StoredArtifact, api.Meta, error) {
		return client.Artifacts(ctx, name, api.ArtifactListOptions{Page: page})
	})
	folder.AddArtifacts(artifacts, func(s api.StoredArtifact) (io.ReadCloser, error) { return client.OpenArtifact(ctx, name, s) })
	return errors.Join(unread, err, folder.Close())
}

func eachLine(ctx context.Context, client *api.Client, workflow string, do func(api.LogLine)) error {
	for line, err := range client.Logs(ctx, workflow, api.LogOptions{}) {
		if err != nil {
			return fmt.Errorf("reading the logs: %w", err)
		}
		if line.Stream != api.StreamNotice {
			do(line)
		}
	}
	return nil
}

func (r *recorder) markUsedStubs(steps []api.Step, stubs stub.Set) {
	for name := range stubs {
		note := stub.Note(name)
		r.usedStubs[name] = r.usedStubs[name] || slices.ContainsFunc(steps, func(s api.Step) bool { return strings.Contains(s.Note, note) })
	}
}

func (r *recorder) warnOfUnused(stubs stub.Set) {
	for _, name := range slices.Sorted(maps.Keys(stubs)) {
		if !r.usedStubs[name] {
			r.Warnf("no step ran the stub %s (%s)", name, stubs[name].Origin)
		}
	}
}

// close writes the JUnit report, and returns the command's outcome.
// If the outcome is an error that kept workflows from running, the report gives it as the error of each.
func (r *recorder) close(outcome error) error {
	if outcome != nil && !errors.Is(outcome, command.ErrFailed) {
		if len(r.junit.Suites) == 0 && len(r.names) == 0 {
			r.names = []string{"weir"}
		}
		for _, name := range r.names {
			r.junit.AddUnstarted(name, outcome)
		}
	}
	err := r.writeJUnit()
	if err != nil && outcome != nil && err.Error() != outcome.Error() {
		r.Warnf("%v", err)
	}
	if outcome != nil {
		return outcome
	}
	return err
}

func (r *recorder) writeJUnit() error {
	if r.junitFile == "" {
		return nil
	}
	data, err := r.junit.Bytes()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(r.junitFile), 0o777)
	}
	if err == nil {
		err = os.WriteFile(r.junitFile, data, 0o666)
	}
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}
