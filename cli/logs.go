package cli

import (
	"bufio"
	"context"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/cli/watch"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs WORKFLOW [STEP]",
		Short: "Print the output of a workflow's tasks",
		Long: `Print the output of a workflow's tasks, each line as "step: text".
A retry's lines begin with "[retry N]", and those after "weir retry" with "[rerun N]".
WORKFLOW is a name or a UID, and may be in the archive.
STEP is a step's name or display name, and takes in all the tasks below it.
If a node cannot give a log, the command says so, and prints the repository's copy or else the end that is kept of a failure.
If lines are still missing it exits 1, unless it follows.`,
		Args: command.Arguments(1, 2),
	}
	var options api.LogOptions
	cmd.Flags().BoolVarP(&options.Follow, "follow", "f", false, "go on until the workflow, or STEP, has finished")
	cmd.Flags().StringVar(&options.Grep, "grep", "", "print only the lines that match this `REGEXP`; --tail counts only those")
	cmd.Flags().BoolVar(&options.Unfinished, "unfinished", true, "also print lines that have no newline yet, such as progress bars")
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
		return a.printLogs(cmd.Context(), watch.NewFollower(a.Env, w), options, *timestamps)
	}
	return a.remote(cmd)
}

func (a *app) printLogs(ctx context.Context, f *watch.Follower, options api.LogOptions, timestamps bool) error {
	var show func(api.LogLine)
	if style := a.Stdout.Style(); style.Terminal && options.Follow {
		screen := render.NewScreen(a.Stdout, a.Stdout.Style)
		defer screen.Clear()
		show = func(line api.LogLine) { screen.Log(style, line, timestamps) }
		f.Notify = func(message string) { screen.Aside(func() { a.Note(message) }) }
	} else {
		out := &logOutput{Writer: bufio.NewWriter(a.Stdout), style: style, timestamps: timestamps, begun: map[logStream]bool{}}
		defer out.close()
		show, options.Idle = out.add, out.flush
		f.Notify = func(message string) {
			out.flush()
			a.Note(message)
		}
	}
	incomplete := false
	err := f.Logs(ctx, options, func(line api.LogLine) {
		if message := watch.GapMessage(line); message != "" {
			f.Notify(message)
		}
		if line.Stream != api.StreamNotice {
			show(line)
		} else if !line.Complete {
			incomplete = true
		}
	})
	if err == nil && incomplete && !options.Follow {
		return command.ErrFailed
	}
	return err
}
