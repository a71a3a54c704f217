package cli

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
// in proportion to the workflow's size, so it rests for whyShare times as long as the last one took.
const (
	whyPace  = 500 * time.Millisecond
	whyShare = 50
	// quietWhyPace is for a command that only waits, of which scripts start many.
	quietWhyPace = 3 * time.Second
)

// explainWaits draws an explanation and, if only a person can help, the commands that would.
func (a *app) explainWaits(style render.Style, why *api.Why) []string {
	lines := style.Why(why, time.Now().Add(a.lead()))
	if !why.Stuck {
		return lines
	}
	return paragraphs(lines, style.Remedies(a.remedies(why)))
}

func (a *app) remedies(why *api.Why) []render.Remedy {
	var remedies []render.Remedy
	offer := func(effect string, words ...string) {
		if r := (render.Remedy{Command: a.commandLine(why.Namespace, words...), Effect: effect}); !slices.Contains(remedies, r) {
			remedies = append(remedies, r)
		}
	}
	if why.Paused {
		remedies = append(remedies, render.Remedy{Command: a.commandLine("", "operator scheduler resume"), Effect: "lets tasks start again"})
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
			if r := (render.Remedy{Command: "weir run --stub TEMPLATE ...", Effect: "answers a suspend template in a new run"}); a.embedded != "" && !slices.Contains(remedies, r) {
				remedies = append(remedies, r)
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
		remedies = append(remedies, render.Remedy{Command: a.commandLine(namespace, "why", name), Effect: "says what holds that one up"})
	}
	offer("ends it", "stop", why.Name)
	return remedies
}

// selectorFor picks a step by its whole name, quoted for a shell.
func selectorFor(step string) string {
	return "'name=" + strings.NewReplacer(`\`, `\\`, ",", `\,`, "'", `'\''`).Replace(step) + "'"
}

// commandLine spells out a command so that it reaches the same agent and namespace from another shell.
// A command about the whole cluster has no namespace.
func (a *app) commandLine(namespace string, words ...string) string {
	words = slices.Insert(words, 0, "weir")
	if a.embedded != "" {
		words = slices.Insert(words, 0, a.embedded)
	}
	if namespace != "" && (namespace != api.DefaultNamespace || a.config.Namespace != "" && a.config.Namespace != namespace) {
		words = append(words, "-n", namespace)
	}
	return strings.Join(words, " ")
}

// tellIfStuck explains the workflow whenever it comes to wait for a person, until ctx ends.
// It ignores errors, which whoever follows the workflow meets too.
func (a *app) tellIfStuck(ctx context.Context, w *api.Workflow, screen *render.Screen, least time.Duration) {
	var told []api.Wait
	stuck := false
	for pace := least; pause.For(ctx, pace) == nil; {
		asked := time.Now()
		why, _, err := a.clientOf(w).Why(ctx, w.Metadata.Name, api.Query{})
		pace = min(max(least, whyShare*time.Since(asked)), time.Minute)
		if err != nil {
			continue
		}
		same := slices.EqualFunc(told, why.Waits, func(x, y api.Wait) bool { return x.Seq == y.Seq && x.Reason == y.Reason })
		if why.Stuck && (!stuck || !same) {
			screen.Aside(func() {
				a.stderr.print(slices.Concat([]string{""}, a.explainWaits(a.stderr.page(), why), []string{""})...)
			})
		}
		told, stuck = why.Waits, why.Stuck
	}
}
