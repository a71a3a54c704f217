package render

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirflow/weir/api"
)

// Why draws what a workflow waits for. Its sentences are never cut.
func (s Style) Why(why *api.Why, now time.Time) []string {
	s = s.unbounded()
	symbol, color := phaseSymbol(why.Phase)
	if why.Stuck {
		symbol, color = phaseSymbol(api.Pending)
	}
	lines := []string{s.line(join(paint(color, symbol+" "), paint(Bold, why.Summary)))}
	for _, text := range slices.Concat(why.Cycles, why.Notes) {
		lines = append(lines, s.line(plain("  "+text)))
	}
	if len(why.Waits) > 0 {
		lines = append(lines, "")
	}
	for _, w := range why.Waits {
		if w.Reason == "child" {
			continue // The steps inside it say more.
		}
		name := paint(Bold, cmp.Or(w.DisplayName, w.Step))
		if w.Like > 0 {
			name = join(name, paint(Faint, fmt.Sprintf(" and %d more like it", w.Like)))
		}
		lines = append(lines, s.line(join(plain("  "), name)), s.line(join(plain("    "+w.Text), paint(Faint, countdown(w.Until, now)))))
	}
	if why.More > 0 {
		lines = append(lines, s.line(paint(Faint, fmt.Sprintf("  … and %d more", why.More))))
	}
	return lines
}

func countdown(until, now time.Time) string {
	if !until.After(now) {
		return ""
	}
	return " (" + Duration(until.Sub(now)) + " from now)"
}

// Remedy is a command that a person could run about a stuck workflow.
type Remedy struct{ Command, Effect string }

// Remedies draws commands so that a whole line can be pasted into a shell.
func (s Style) Remedies(remedies []Remedy) []string {
	var rows [][]Text
	for _, r := range remedies {
		rows = append(rows, []Text{paint(Cyan, "  "+r.Command), paint(Faint, "# "+r.Effect)})
	}
	return slices.Insert(s.unbounded().columns(rows), 0, "What you can do:")
}
