package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
)

// Tree is a workflow's steps at an instant.
type Tree struct {
	Root *Branch
	Now  time.Time
	// FoldLoops is the number of items above which a loop is drawn as a progress bar, or zero.
	FoldLoops int
}

const (
	barCells = 20
	// maxStepCells keeps one long loop item from pushing every message far to the right.
	maxStepCells = 60
	// Templates get a column only if that leaves minMessageCells for the messages.
	minMessageCells = 45
)

// Tree draws the steps as a table that fits the style's width and height.
func (s Style) Tree(t Tree) []string {
	if t.Root == nil {
		return nil
	}
	height := 0
	if s.Height > 0 {
		height = max(s.Height-1, 1)
	}
	rows, hidden := arrange(t.Root, t.FoldLoops, height)

	table := [][]Text{heading("STEP", "TEMPLATE", "DURATION", "MESSAGE")}
	stepCells, templateCells, messageCells := 0, 0, 0
	for _, r := range rows {
		cells := []Text{s.label(r), paint(Faint, r.Template), plain(r.duration(t.Now)), s.messageCell(r)}
		table = append(table, cells)
		stepCells = max(stepCells, cells[0].width())
		templateCells = max(templateCells, cells[1].width(), len("TEMPLATE"))
		messageCells = max(messageCells, cells[3].width())
	}
	// A narrow window drops the column of templates.
	if s.Width > 0 && s.Width-stepCells-templateCells-len("DURATION")-3*gap <= min(messageCells, minMessageCells) {
		for i := range table {
			table[i] = slices.Delete(table[i], 1, 2)
		}
	}
	if messageCells == 0 {
		table[0][len(table[0])-1] = nil
	}
	lines := s.columns(table)
	if hidden > 0 {
		lines = append(lines, s.line(paint(Faint, fmt.Sprintf("… and %d more", hidden))))
	}
	return lines
}

// label draws the first cell of a row: its guide, the symbol of its phase and its name.
func (s Style) label(r row) Text {
	symbol, color := phaseSymbol(r.Phase)
	name := plain(r.DisplayName)
	switch {
	case r.guide == "":
		name = paint(Bold, r.DisplayName)
	case color == Faint:
		name = paint(Faint, r.DisplayName)
	}
	if r.Hook {
		name = join(paint(Magenta, "↳ "), name)
	}
	lead := join(paint(Faint, r.guide), paint(color, symbol+" "))
	room := maxStepCells
	if s.Width > 0 {
		room = min(room, s.Width*2/5)
	}
	if r.guide == "" && s.Width == 0 {
		return join(lead, name)
	}
	return join(lead, name.truncate(max(room-lead.width(), 12)))
}

func (r row) duration(now time.Time) string {
	if r.Phase == api.Skipped || r.Phase == api.Omitted {
		return ""
	}
	return elapsed(r.StartedAt, r.FinishedAt, now)
}

// messageCell draws a row's message, after its progress bar if it is folded.
func (s Style) messageCell(r row) Text {
	switch {
	case r.folded && r.Type == TypeRetry:
		return join(paint(Faint, Count(r.Counts.Total, "attempt")+"  "), r.message())
	case r.folded:
		return join(s.progress(r.Counts, r.Phase), plain("  "), r.message())
	default:
		return r.message()
	}
}

// message draws what a step says of itself, or else what it waits for.
func (r row) message() Text {
	if r.Message != "" && (len(r.Children) == 0 || !blamesChild(r.Message)) {
		if r.Phase.Bad() {
			return paint(Red, r.Message)
		}
		return paint(Faint, r.Message)
	}
	switch r.WaitsFor {
	case "", "child", "hook":
		return nil
	case "task":
		if r.Phase == api.Pending {
			return paint(Yellow, "starting")
		}
		return nil
	}
	return paint(Yellow, cmp.Or(waitTexts[r.WaitsFor], "waiting for "+r.WaitsFor))
}

// waitTexts says in words what a step waits for.
var waitTexts = map[string]string{
	"node":        "waiting for a node",
	"parallelism": "waiting for a slot (parallelism)",
	"backoff":     "waiting to retry (backoff)",
	"lock":        "waiting for a lock",
	"timer":       "waiting for its time",
	"person":      "waiting to be resumed",
	"reset":       "being reset for a retry",
}

// blamesChild reports whether a message is Argo's "child 'ID' failed", which says less than the child's own row.
func blamesChild(message string) bool { return strings.HasPrefix(message, "child '") }

// progress draws a bar and its counts. Each part of the bar has a shade of its own, for outputs without colour.
func (s Style) progress(c *api.Counts, phase api.Phase) Text {
	cells := barCells
	if s.Width > 0 && s.Width < 100 {
		cells /= 2
	}
	share := func(n int) int { return n * cells / max(c.Total, 1) }
	failed := share(c.Failed)
	if c.Failed > 0 {
		failed = max(failed, 1)
	}
	done := max(share(c.Succeeded+c.Failed), failed)
	bar := join(
		paint(Green, strings.Repeat("█", done-failed)),
		paint(Red, strings.Repeat("▓", failed)),
		paint(Faint, strings.Repeat("░", max(cells-done, 0))),
		plain(fmt.Sprintf(" %d/%d", c.Succeeded, c.Total)),
	)
	if c.Failed > 0 {
		bar = join(bar, plain(", "), paint(Red, fmt.Sprintf("%d failed", c.Failed)))
	}
	if c.Active > 0 {
		bar = join(bar, plain(fmt.Sprintf(", %d active", c.Active)))
	}
	if c.Queued > 0 {
		bar = join(bar, plain(fmt.Sprintf(", %d queued", c.Queued)))
	}
	if rest := c.Total - c.Succeeded - c.Failed; rest > 0 && phase.Finished() {
		bar = join(bar, plain(fmt.Sprintf(", %d not run", rest)))
	}
	return bar
}

// Notes draws each distinct note of the steps once.
func (s Style) Notes(steps []api.Step) []string {
	var lines []string
	seen := map[string]bool{"": true}
	for _, step := range steps {
		if !seen[step.Note] {
			seen[step.Note] = true
			lines = append(lines, s.unbounded().line(paint(Faint, "note: "+step.Note)))
		}
	}
	return lines
}
