package watch

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/pause"
)

// A view polls for whether its workflow is stuck, since any write at all would wake a blocking query. The answer costs
// in proportion to the workflow's size, so the pause after it is at least stuckCostFactor times as long as it took.
const (
	stuckInterval   = 500 * time.Millisecond
	stuckCostFactor = 50
	// quietStuckInterval is for a command that only waits, of which scripts start many.
	quietStuckInterval = 3 * time.Second
)

// ExplainWaits draws what a workflow waits for and, if only a person can help, the commands that would.
func (wr *Watcher) ExplainWaits(style render.Style, why *api.Why) []string {
	lines := style.Why(why, wr.agentTime(time.Now()))
	if !why.Stuck {
		return lines
	}
	return render.Paragraphs(lines, style.Remedies(wr.remedies(why)))
}

// remedies lists the commands that could move a stuck workflow on.
func (wr *Watcher) remedies(why *api.Why) []render.Remedy {
	var remedies []render.Remedy
	add := func(effect, line string) {
		if r := (render.Remedy{Command: line, Effect: effect}); !slices.Contains(remedies, r) {
			remedies = append(remedies, r)
		}
	}
	offer := func(effect string, words ...string) { add(effect, wr.CommandLine(why.Namespace, words...)) }
	if why.Paused {
		add("lets tasks start again", wr.CommandLine("", "operator scheduler resume"))
	}
	if why.Suspended {
		offer("ends the suspension", "resume", why.Name, "--suspension-only")
	}
	suspendSteps := 0
	for _, wait := range why.Waits {
		if wait.Resumable {
			suspendSteps += 1 + wait.Like
		}
	}
	for _, wait := range why.Waits {
		switch wait.Reason {
		case "person":
			if !wait.Resumable {
				continue
			}
			for _, output := range wait.Outputs {
				offer("sets that output", "set", why.Name, "--node-field-selector", selectorFor(wait.Step), "-p", output+"=VALUE")
			}
			if why.Suspended || suspendSteps > 1 {
				offer("lets that step go on", "resume", why.Name, "--node-field-selector", selectorFor(wait.Step))
			} else {
				offer("lets it go on", "resume", why.Name)
			}
			if wr.ShellVariables != "" {
				add("answers a suspend template in a new run", "weir run --stub TEMPLATE ...")
			}
		case "admission":
			offer("shows the workflows under way", "list", "--running")
		case "lock":
			offer("shows who holds what", "lock list")
			if wait.Lock != "" && !strings.Contains(wait.Lock, "/Mutex/") {
				offer("gives the semaphore N permits", "lock set", wait.Lock, "N")
			}
		case "node":
			offer("shows the nodes and their drivers", "node status")
		}
	}
	if suspendSteps > 1 && !why.Suspended {
		offer("lets all its suspend steps go on", "resume", why.Name)
	}
	for _, other := range why.Behind {
		namespace, name, _ := strings.Cut(other, "/")
		add("says what holds that one up", wr.CommandLine(namespace, "why", name))
	}
	offer("ends it", "stop", why.Name)
	return remedies
}

// selectorFor returns a selector for a step's whole name, quoted for a shell.
func selectorFor(step string) string {
	return "'name=" + strings.NewReplacer(`\`, `\\`, ",", `\,`, "'", `'\''`).Replace(step) + "'"
}

// CommandLine spells out a command so that it reaches the same agent and namespace from another shell.
// A command about the whole cluster has no namespace.
func (wr *Watcher) CommandLine(namespace string, words ...string) string {
	words = slices.Insert(words, 0, "weir")
	if wr.ShellVariables != "" {
		words = slices.Insert(words, 0, wr.ShellVariables)
	}
	if namespace != "" && (namespace != api.DefaultNamespace || wr.Config.Namespace != "" && wr.Config.Namespace != namespace) {
		words = append(words, "-n", namespace)
	}
	return strings.Join(words, " ")
}

// explainWhenStuck explains the workflow whenever it comes to wait for a person, until ctx ends.
// It ignores errors, since the follower of the workflow meets and reports them too.
func (wr *Watcher) explainWhenStuck(ctx context.Context, w *api.Workflow, v View, screen *render.Screen) {
	minInterval := quietStuckInterval
	if v.Tree {
		minInterval = stuckInterval
	}
	var lastWaits []api.Wait
	wasStuck := false
	for interval := minInterval; pause.For(ctx, interval) == nil; {
		asked := time.Now()
		why, _, err := wr.ClientFor(w).Why(ctx, w.Metadata.Name, api.Query{})
		interval = min(max(minInterval, stuckCostFactor*time.Since(asked)), time.Minute)
		if err != nil {
			continue
		}
		same := slices.EqualFunc(lastWaits, why.Waits, func(x, y api.Wait) bool { return x.Seq == y.Seq && x.Reason == y.Reason })
		if why.Stuck && (!wasStuck || !same) {
			screen.Aside(func() {
				wr.Stderr.Print(slices.Concat([]string{""}, wr.ExplainWaits(wr.Stderr.Page(), why), []string{""})...)
			})
		}
		lastWaits, wasStuck = why.Waits, why.Stuck
	}
}
