// Package watch shows a workflow while it runs, and explains why it waits or why it has failed.
// Start reading at Watcher.Show. A Follower does the reading from the agent.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
)

const (
	// treeInterval and headerInterval are the least time between two reads of a workflow, with and without its steps.
	treeInterval   = 100 * time.Millisecond
	headerInterval = 20 * time.Millisecond
	// progressInterval is how often a line of progress is printed where the tree cannot be redrawn.
	progressInterval = 5 * time.Second
)

// Watcher shows and explains the workflows of one agent. Only `weir run` sets ShellVariables and ClockAhead, for the agent inside it.
type Watcher struct {
	*command.Env
	// ShellVariables go before a command to make it reach that agent from another shell.
	ShellVariables string
	// ClockAhead says how far that agent has set its clock forward.
	ClockAhead func() time.Duration
}

// agentTime converts a time of this machine to the agent's clock.
func (wr *Watcher) agentTime(t time.Time) time.Time {
	if wr.ClockAhead == nil {
		return t
	}
	return t.Add(wr.ClockAhead())
}

// View says what to show of a workflow while waiting for it, and where.
type View struct {
	Out        *command.Stream
	Tree, Logs bool
	Fold       Folding
	// OmitNotes leaves out the steps' notes, for a command that has said the same in its own words.
	OmitNotes bool
}

func (v View) NewScreen() *render.Screen { return render.NewScreen(v.Out, v.Out.Style) }

// Show shows a workflow until it has finished, and returns its last header.
func (wr *Watcher) Show(ctx context.Context, w *api.Workflow, v View, screen *render.Screen) (*api.Workflow, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer screen.Clear()

	stuckCtx, stopStuckCheck := context.WithCancel(ctx)
	defer stopStuckCheck()
	var stuckCheck sync.WaitGroup
	stuckCheck.Go(func() { wr.explainWhenStuck(stuckCtx, w, v, screen) })
	logs := make(chan error, 1)
	go func() { logs <- wr.printLogs(ctx, w, v, screen) }()

	last, err := wr.followToEnd(ctx, w, v, screen)
	// An explanation must not land among the last lines.
	stopStuckCheck()
	stuckCheck.Wait()
	if err != nil {
		cancel()
		<-logs
		return nil, err
	}
	// The outcome is known, so a log that broke off is only worth a warning.
	err = <-logs
	screen.Clear()
	if err != nil && ctx.Err() == nil {
		wr.Warnf("the logs are incomplete: %v", err)
	}
	screen.Print(v.finalLines(last, wr.agentTime(time.Now()))...)
	return last.workflow, nil
}

// followToEnd shows a workflow's changes as the view and the screen allow, and returns its last state.
func (wr *Watcher) followToEnd(ctx context.Context, w *api.Workflow, v View, screen *render.Screen) (snapshot, error) {
	f := NewFollower(wr.Env, w)
	f.Notify = func(message string) { screen.Aside(func() { wr.Note(message) }) }
	if v.Tree && screen.Live() {
		return f.changes(ctx, v.Fold.Others, treeInterval, func(state snapshot) { screen.Show(v.frame(state, wr.agentTime)) })
	}
	var printedAt time.Time
	printProgress := func(state snapshot) {
		if v.Tree && !v.Logs && time.Since(printedAt) >= progressInterval {
			printedAt = time.Now()
			wr.Stderr.Print(wr.Stderr.Style().Status(state.workflow, printedAt))
		}
	}
	last, err := f.changes(ctx, 0, headerInterval, printProgress)
	if err != nil || !v.Tree {
		return last, err
	}
	// The tree is drawn only at the end here, so the steps are read only now.
	return f.changes(ctx, v.Fold.Others, headerInterval, printProgress)
}

// printLogs prints a workflow's logs until it has finished, if the view has logs.
func (wr *Watcher) printLogs(ctx context.Context, w *api.Workflow, v View, screen *render.Screen) error {
	if !v.Logs {
		return nil
	}
	style := v.Out.Style()
	return NewFollower(wr.Env, w).Logs(ctx, api.LogOptions{Follow: true, Unfinished: screen.Live()}, func(line api.LogLine) {
		if message := GapMessage(line); message != "" {
			screen.Aside(func() { wr.Note(message) })
		}
		if line.Stream != api.StreamNotice {
			screen.Log(style, line, false)
		}
	})
}

// frame draws the live tree. Beside logs it takes at most two thirds of the window.
func (v View) frame(state snapshot, agentTime func(time.Time) time.Time) render.Frame {
	root := render.BuildTree(state.steps)
	return func(style render.Style, now time.Time) []string {
		var lines []string
		now = agentTime(now)
		if v.Logs {
			lines = []string{""}
			style.Height = style.Height*2/3 - 1
		}
		style.Height = max(style.Height-2, 1)
		tree := style.Tree(render.Tree{Root: root, Now: now, FoldLoops: v.Fold.Loops})
		return append(lines, render.Paragraphs(tree, []string{style.Status(state.workflow, now)})...)
	}
}

// finalLines draws what stays on the screen once the workflow has finished.
func (v View) finalLines(last snapshot, now time.Time) []string {
	style := v.Out.Page()
	tree := style.Tree(render.Tree{Root: render.BuildTree(last.steps), Now: now, FoldLoops: v.Fold.Loops})
	var notes []string
	if !v.OmitNotes {
		notes = style.Notes(last.steps)
	}
	style.Width = 0
	lines := render.Paragraphs(tree, notes, []string{style.Status(last.workflow, now)})
	if v.Logs {
		return slices.Insert(lines, 0, "")
	}
	return lines
}

// Folding says above how many children a step is drawn as a progress bar: Loops for a loop, and Others for the rest.
type Folding struct{ Loops, Others int }

// DefaultFolding folds loops sooner than DAGs, since a loop's items are alike.
var DefaultFolding = Folding{Loops: 10, Others: 60}

// AddFold gives cmd the flag --fold, and returns a function that reads it.
func AddFold(cmd *cobra.Command) func() Folding {
	usage := fmt.Sprintf("draw a progress bar for more than `N` children; 0 never does (default %d in a loop, else %d)", DefaultFolding.Loops, DefaultFolding.Others)
	n := cmd.Flags().Uint16("fold", 0, usage)
	return func() Folding {
		if !cmd.Flags().Changed("fold") {
			return DefaultFolding
		}
		bound := cmp.Or(int(*n), math.MaxInt32)
		return Folding{Loops: bound, Others: bound}
	}
}
