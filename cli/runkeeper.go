package cli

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
	"github.com/weirflow/weir/cli/results"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/stub"
)

// keeper takes from the throw-away agent what the flags -o, --output-dir and --junit ask for.
type keeper struct {
	*app
	out            *printer
	dir, junitFile string
	junit          results.JUnit
	// names are those of the workflows that have yet to be kept, and folders their output folders.
	names, folders []string
	usedStubs      map[string]bool
}

func (a *app) addKeeper(cmd *cobra.Command) *keeper {
	k := &keeper{app: a, out: a.printer(cmd), usedStubs: map[string]bool{}}
	cmd.Flags().StringVar(&k.dir, "output-dir", "", "write outputs, artifacts and logs to this `FOLDER`")
	cmd.Flags().StringVar(&k.junitFile, "junit", "", "write a JUnit XML report to this `FILE`")
	return k
}

// open finds out before anything runs whether the results can be written.
func (k *keeper) open(workflows []*spec.Workflow) (err error) {
	k.names = mapped(workflows, func(w *spec.Workflow) string { return stub.ObjectName(w.Metadata) })
	if k.dir != "" {
		k.folders, err = results.Claim(k.dir, k.names)
		if err != nil {
			return fmt.Errorf("--output-dir: %w", err)
		}
	}
	// Should this process be killed, an earlier run's report must not pass for this one's.
	return k.writeJUnit()
}

// keep saves the results of the next workflow, even if it has not finished.
func (k *keeper) keep(ctx context.Context, w *api.Workflow, stubs stub.Set) (err error) {
	run := &results.Run{Name: k.names[0]}
	k.names = k.names[1:]
	// A reader of standard output that has left is no reason to lose the files.
	ctx, client, name := context.WithoutCancel(ctx), k.clientOf(w), w.Metadata.Name
	writes := k.dir != "" || k.junitFile != ""
	if writes || len(stubs) > 0 {
		run.Steps, err = collect(api.All(func(page api.Page) ([]api.Step, api.Meta, error) {
			return client.Steps(ctx, name, api.StepListOptions{Page: page})
		}))
		k.noteStubs(run.Steps, stubs)
	}
	if err != nil || !writes && k.out.format == "" {
		return err
	}
	run.Workflow, _, err = k.follower(w).read(ctx, api.WorkflowOptions{})
	if err != nil {
		return err
	}
	if writes {
		err = k.write(ctx, client, run)
	}
	if k.out.format != "" {
		err = errors.Join(err, k.out.printOne(run.Workflow, name, ""))
	}
	return err
}

func (k *keeper) write(ctx context.Context, client *api.Client, run *results.Run) error {
	name, tails := run.Workflow.Metadata.Name, results.Tails{}
	if k.dir == "" {
		err := eachLine(ctx, client, name, tails.Add)
		k.junit.Add(run, tails)
		return err
	}
	object, err := toJSON(run.Workflow, "  ")
	if err != nil {
		return err
	}
	folder := results.NewFolder(k.folders[0], run, object)
	k.folders = k.folders[1:]
	unread := eachLine(ctx, client, name, func(line api.LogLine) {
		folder.AddLog(line)
		if k.junitFile != "" {
			tails.Add(line)
		}
	})
	k.junit.Add(run, tails)
	artifacts, err := collect(api.All(func(page api.Page) ([]api.StoredArtifact, api.Meta, error) {
		return client.Artifacts(ctx, name, api.ArtifactListOptions{Page: page})
	}))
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

func (k *keeper) noteStubs(steps []api.Step, stubs stub.Set) {
	for name := range stubs {
		note := stub.Note(name)
		k.usedStubs[name] = k.usedStubs[name] || slices.ContainsFunc(steps, func(s api.Step) bool { return strings.Contains(s.Note, note) })
	}
}

func (k *keeper) warnOfUnused(stubs stub.Set) {
	for _, name := range slices.Sorted(maps.Keys(stubs)) {
		if !k.usedStubs[name] {
			k.warnf("no step ran the stub %s (%s)", name, stubs[name].Origin)
		}
	}
}

// close writes the report, and returns the command's outcome. What kept workflows from running is an error in it.
func (k *keeper) close(outcome error) error {
	if outcome != nil && !errors.Is(outcome, errFailed) {
		if len(k.junit.Suites) == 0 && len(k.names) == 0 {
			k.names = []string{"weir"}
		}
		for _, name := range k.names {
			k.junit.Refuse(name, outcome)
		}
	}
	err := k.writeJUnit()
	if err != nil && outcome != nil && err.Error() != outcome.Error() {
		k.warnf("%v", err)
	}
	if outcome != nil {
		return outcome
	}
	return err
}

func (k *keeper) writeJUnit() error {
	if k.junitFile == "" {
		return nil
	}
	data, err := k.junit.Bytes()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(k.junitFile), 0o777)
	}
	if err == nil {
		err = os.WriteFile(k.junitFile, data, 0o666)
	}
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}
