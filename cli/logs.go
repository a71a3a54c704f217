package cli

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/watch"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs WORKFLOW [STEP]",
		Short: "Print the output of a workflow's tasks",
		Long: `Print the output of a workflow's tasks, each line as "step: text".
WORKFLOW may be in the archive, where its UID names it too.
STEP is a step's name or display name, and takes in all the tasks below it.
If a log's node is away, the command says so and, without -f, exits 1.`,
		Args: command.Arguments(1, 2),
	}
	var options api.LogOptions
	cmd.Flags().BoolVarP(&options.Follow, "follow", "f", false, "go on until the workflow, or STEP, has finished")
	tail := cmd.Flags().Int("tail", -1, "begin with each task's last `N` lines; -1 is all")
	timestamps := cmd.Flags().Bool("timestamps", false, "put each line's time before its text")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			options.Step = args[1]
		}
		if *tail >= 0 {
			options.Tail = tail
		}
		w, err := a.findAnywhere(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		f := watch.NewFollower(a.Env, w)
		style := a.Stdout.Style()
		out := bufio.NewWriter(a.Stdout)
		flush := func() { _ = out.Flush() } // The stream reports its own failure.
		defer flush()
		options.Idle = flush
		f.Notify = func(message string) {
			flush()
			a.Note(message)
		}
		incomplete := false
		err = f.Logs(cmd.Context(), options, func(line api.LogLine) {
			if message := watch.GapMessage(line); message != "" {
				f.Notify(message)
			}
			if line.Stream == api.StreamNotice {
				incomplete = !options.Follow
				return
			}
			fmt.Fprintln(out, style.Log(line, *timestamps))
		})
		if err == nil && incomplete {
			return command.ErrFailed
		}
		return err
	}
	return a.remote(cmd)
}
