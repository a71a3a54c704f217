package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

func (a *app) schedulerCommand() *cobra.Command {
	read := func(client *api.Client, ctx context.Context, _ api.WriteOptions) (*api.Scheduler, error) {
		scheduler, _, err := client.Scheduler(ctx, api.Query{})
		return scheduler, err
	}
	return noun("scheduler", "Pause and resume scheduling",
		a.schedulerVerb("status", "Say whether scheduling is paused", read),
		a.schedulerVerb("pause", "Start no task and fire no timer; running tasks go on", (*api.Client).PauseScheduler),
		a.schedulerVerb("resume", "End a pause, such as that after a restore", (*api.Client).ResumeScheduler))
}

func (a *app) schedulerVerb(name, short string, call func(*api.Client, context.Context, api.WriteOptions) (*api.Scheduler, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: arguments(0, 0)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		scheduler, err := call(a.client, cmd.Context(), api.WriteOptions{})
		if err != nil {
			return err
		}
		word := "running"
		if scheduler.Paused {
			word = "paused"
		}
		return out.printOne(scheduler, word, "scheduling is "+word)
	}
	return a.clusterWide(cmd)
}
