package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/cli/watch"
)

func (a *app) jobCommand() *cobra.Command {
	return noun("job", "Run and stop Nomad batch jobs", a.jobRun(), a.jobStop())
}

func (a *app) jobRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE.hcl",
		Short: "Start a Nomad batch job as a workflow of its name",
		Long: `Start a Nomad batch job as a workflow of its name. A finished workflow of that name moves to the archive.
Every verb of workflows works on a job too.`,
		Example: "  weir job run examples/batch.nomad.hcl --log",
		Args:    command.Arguments(1, 1),
	}
	l := a.launcher(cmd, "submitted")
	cmd.Flags().Bool("detach", false, "return at once, as is the default")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		return launch(l, cmd, paths, func(path string) (*api.Workflow, error) { return a.submitJob(cmd.Context(), path) })
	}
	return a.remote(cmd)
}

func (a *app) submitJob(ctx context.Context, path string) (*api.Workflow, error) {
	file, err := files.ReadFile(a.Env, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	w, err := a.Client.SubmitJob(ctx, file, api.SubmitOptions{File: files.NameOf(path)})
	if refusal, ok := errors.AsType[*api.Error](err); ok && len(refusal.Faults) > 0 {
		for _, fault := range refusal.Faults {
			files.PrintFault(a.Stderr, render.Red, fault.String())
		}
		return nil, files.FoundFaults(len(refusal.Faults))
	}
	return w, err
}

func (a *app) jobStop() *cobra.Command {
	cmd := &cobra.Command{Use: "stop JOB...", Short: "Stop jobs, and return once their tasks are gone"}
	cmd.Long = cmd.Short + ". A job that has already ended is no error."
	detach := cmd.Flags().Bool("detach", false, "return at once")
	return a.changeWorkflows(cmd, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		w, err := a.Client.Stop(ctx, name, api.StopOptions{})
		// A batch job may end by itself, and be archived, at any moment. It has then stopped all the same.
		if archived := a.findArchived(ctx, name, err); archived != nil {
			return archived, "has stopped", nil
		}
		if api.CodeOf(err) == api.CodeConflict {
			w, err = a.find(ctx, name)
		}
		switch {
		case err != nil:
			return nil, "", err
		case *detach && !w.Status.Phase.Finished():
			return w, "is stopping", nil
		}
		f := watch.NewFollower(a.Env, w)
		f.Notify = a.Note
		w, err = f.Wait(ctx)
		return w, "has stopped", err
	})
}
