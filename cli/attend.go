package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

const (
	treePace   = 100 * time.Millisecond
	headerPace = 20 * time.Millisecond
	// progressEvery is how often a watch that cannot redraw reports in.
	progressEvery = 5 * time.Second
)

// view says what to show of a workflow while waiting for it, and where.
type view struct {
	out        *stream
	tree, logs bool
	fold       folding
	// noted leaves out the steps' notes, which the command has given in its own words.
	noted bool
}

func (v view) screen() *render.Screen { return render.NewScreen(v.out, v.out.style) }

// attend shows a workflow until it has finished, and returns its last header.
func (a *app) attend(ctx context.Context, w *api.Workflow, v view, screen *render.Screen) (*api.Workflow, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer screen.Clear()

	// An explanation must not land among the last lines.
	advising, hush := context.WithCancel(ctx)
	defer hush()
	var adviser sync.WaitGroup
	least := quietWhyPace
	if v.tree {
		least = whyPace
	}
	adviser.Go(func() { a.tellIfStuck(advising, w, screen, least) })

	logs := make(chan error, 1)
	if v.logs {
		style := v.out.style()
		go func() {
			logs <- a.follower(w).logs(ctx, api.LogOptions{Follow: true}, func(line api.LogLine) {
				if news := newsOf(line); news != "" {
					screen.Aside(func() { a.notef("%s", news) })
				}
				if line.Stream != api.StreamNotice {
					screen.Print(style.Log(line, false))
				}
			})
		}()
	} else {
		logs <- nil
	}

	f := a.follower(w)
	f.tell = func(news string) { screen.Aside(func() { a.notef("%s", news) }) }
	fold, pace, seen := 0, headerPace, func(snapshot) {}
	switch {
	case v.tree && screen.Live():
		fold, pace, seen = v.fold.others, treePace, func(state snapshot) { screen.Show(v.frame(state, a.lead())) }
	case v.tree && !v.logs:
		seen = a.reportProgress()
	}
	last, err := f.changes(ctx, fold, pace, seen)
	if err == nil && v.tree && fold == 0 {
		last, err = f.changes(ctx, v.fold.others, pace, seen)
	}
	hush()
	adviser.Wait()
	if err != nil {
		cancel()
		<-logs
		return nil, err
	}
	// The outcome is known, and matters more than a log that broke off.
	err = <-logs
	screen.Clear()
	switch {
	case err == nil || ctx.Err() != nil:
	case last.workflow.Status.Archived:
		a.warnf("the logs are incomplete: the workflow has moved to the archive, which keeps none")
	default:
		a.warnf("the logs are incomplete: %v", err)
	}
	screen.Print(v.ending(last, time.Now().Add(a.lead()))...)
	return last.workflow, nil
}

// frame draws the live tree. Beside logs it takes at most two thirds of the window.
func (v view) frame(state snapshot, lead time.Duration) render.Frame {
	root := render.Grow(state.steps)
	return func(style render.Style, now time.Time) []string {
		var lines []string
		now = now.Add(lead)
		if v.logs {
			lines, style.Height = []string{""}, style.Height*2/3-1
		}
		style.Height = max(style.Height-2, 1)
		tree := style.Tree(render.Tree{Root: root, Now: now, FoldLoops: v.fold.loops})
		return append(lines, paragraphs(tree, []string{style.Status(state.workflow, now)})...)
	}
}

// ending draws what stays on the screen.
func (v view) ending(last snapshot, now time.Time) []string {
	style := v.out.page()
	tree := style.Tree(render.Tree{Root: render.Grow(last.steps), Now: now, FoldLoops: v.fold.loops})
	var notes []string
	if !v.noted {
		notes = style.Notes(last.steps)
	}
	style.Width = 0
	lines := paragraphs(tree, notes, []string{style.Status(last.workflow, now)})
	if v.logs {
		return slices.Insert(lines, 0, "")
	}
	return lines
}

// reportProgress returns a function that now and then prints a line about a changing workflow.
func (a *app) reportProgress() func(snapshot) {
	var last time.Time
	return func(state snapshot) {
		if now := time.Now(); now.Sub(last) >= progressEvery {
			last = now
			a.stderr.print(a.stderr.style().Status(state.workflow, now))
		}
	}
}

// folding says above how many children a step is drawn as a progress bar.
type folding struct{ loops, others int }

// A loop's items are alike, so fewer of them are worth a line each than of a DAG's tasks.
var defaultFolding = folding{loops: 10, others: 60}

// addFold gives cmd the flag --fold, and returns a function that reads it.
func addFold(cmd *cobra.Command) func() folding {
	usage := fmt.Sprintf("draw a progress bar for more than `N` children; 0 never does (default %d in a loop, else %d)", defaultFolding.loops, defaultFolding.others)
	n := cmd.Flags().Uint16("fold", 0, usage)
	return func() folding {
		switch {
		case !cmd.Flags().Changed("fold"):
			return defaultFolding
		case *n == 0:
			return folding{others: math.MaxInt32}
		default:
			return folding{loops: int(*n), others: int(*n)}
		}
	}
}
