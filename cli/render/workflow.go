package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/weirflow/weir/api"
)

// This file draws workflows as wholes: their details, status, failure, logs, lists and waits. steps.go draws their steps.

const (
	clockLayout = "2006-01-02 15:04:05 MST"
	// maxValueCells keeps a parameter of megabytes from burying the rest.
	maxValueCells = 200
)

// Details draws what `get` shows above the tree.
func (s Style) Details(w *api.Workflow, parameters []api.Parameter, now time.Time) []string {
	var f Fields
	f.Add("Name", w.Metadata.Name)
	f.Add("Namespace", w.Metadata.Namespace)
	if w.Status.Archived {
		f.Add("UID", w.Metadata.UID)
	}
	f.add("Status", join(phaseText(w.Status.Phase), phaseSuffix(w.Status)))
	f.Add("Message", w.Status.Message)
	if at := w.Status.StartedAt; !at.IsZero() {
		f.Add("Started", fmt.Sprintf("%s (%s ago)", at.In(now.Location()).Format(clockLayout), Duration(now.Sub(at))))
	}
	f.Add("Duration", elapsed(w.Status.StartedAt, w.Status.FinishedAt, now))
	f.Add("Progress", w.Status.Progress)
	for _, c := range w.Status.Conditions {
		f.Add(c.Type, c.Message)
	}
	f.addParameters("Parameters", parameters)
	if w.Status.Outputs != nil {
		f.addParameters("Outputs", w.Status.Outputs.Parameters)
	}
	f.addRetries(w.Status.Retries, now)
	if w.Status.Resetting {
		f.Add("Resetting", "the steps to rerun are being reset in the background")
	}
	if n := w.Status.Cleaning; n > 0 {
		f.Add("Cleaning", "the files of "+Count(n, "earlier task")+" are being removed in the background")
	}
	return s.Fields(f)
}

// phaseSuffix is what follows a workflow's phase, such as " (suspended)", if anything does.
func phaseSuffix(status api.WorkflowStatus) Text {
	switch {
	case status.Archived:
		return paint(Faint, " (archived)")
	case status.Phase.Finished():
		return nil
	case status.Suspended:
		return paint(Yellow, " (suspended)")
	case status.Resetting:
		return paint(Yellow, " (resetting)")
	default:
		return nil
	}
}

func (f *Fields) addRetries(retries []api.RetryRecord, now time.Time) {
	name := "Retries"
	for i, r := range retries {
		line := plain(fmt.Sprintf("%d. %s, after it ended as %s", i+1, r.At.In(now.Location()).Format(clockLayout), r.Phase))
		if r.Message != "" && !blamesChild(r.Message) {
			line = join(line, paint(Faint, ": "+r.Message)).truncate(maxValueCells)
		}
		f.add(name, line)
		name = ""
		if r.RestartSuccessful {
			f.add("", plain("   restarted successful steps: "+r.NodeFieldSelector))
		}
		for _, p := range r.Parameters {
			from := plain("unset")
			if p.From != nil {
				from = quoted(*p.From)
			}
			f.add("", join(plain("   "+p.Name+": "), from, plain(" → "), quoted(p.To)))
		}
	}
}

func quoted(value string) Text { return plain(strconv.Quote(value)).truncate(maxValueCells / 2) }

func (f *Fields) addParameters(name string, parameters []api.Parameter) {
	for _, p := range parameters {
		f.add(name, plain(p.Name+"="+p.Value).truncate(maxValueCells))
		name = ""
	}
}

// Status sums a workflow up in one line.
func (s Style) Status(w *api.Workflow, now time.Time) string {
	symbol, color := phaseSymbol(w.Status.Phase)
	line := join(paint(color, symbol+" "), paint(Bold, w.Metadata.Name), paint(color, " "+string(w.Status.Phase)), phaseSuffix(w.Status))
	if took := elapsed(w.Status.StartedAt, w.Status.FinishedAt, now); took != "" {
		link := " for "
		if w.Status.Phase.Finished() {
			link = " in "
		}
		line = join(line, plain(link+took))
	}
	if w.Status.Progress != "" {
		line = join(line, paint(Faint, " · "+w.Status.Progress+" tasks"))
	}
	if w.Status.Message != "" && !blamesChild(w.Status.Message) {
		line = join(line, paint(Faint, " · "), plain(w.Status.Message))
	}
	return s.line(line)
}

// Failure draws the step that made a workflow fail, with the last lines of its log.
func (s Style) Failure(step api.Step, last []api.LogLine) []string {
	s = s.unbounded()
	symbol, color := phaseSymbol(step.Phase)
	verdict := " failed"
	if step.Phase == api.Errored {
		verdict = " ended in an error"
	}
	if step.ExitCode != nil {
		verdict += fmt.Sprintf(" with exit code %d", *step.ExitCode)
	}
	lines := []string{s.line(join(paint(color, symbol+" Step "), paint(Bold, cmp.Or(step.DisplayName, step.Name)), paint(color, verdict)))}

	var f Fields
	if step.Name != step.DisplayName {
		f.Add("Name", step.Name)
	}
	f.Add("Template", step.Template)
	f.Add("Message", step.Message)
	for _, line := range s.Fields(f) {
		lines = append(lines, "  "+line)
	}
	if len(last) > 0 {
		lines = append(lines, "  "+s.Paint(Faint, "Last output:"))
	}
	for _, line := range last {
		lines = append(lines, "  "+s.Paint(color, "│")+" "+s.taskText(line.Text))
	}
	return lines
}

// stepColors leaves out red, which would read as failure.
var stepColors = []Color{Cyan, Magenta, Blue, Yellow, Green}

// taskText returns a line of a task's output. It is unchanged for a file or a pipe, but must not be able to control a terminal.
func (s Style) taskText(text string) string {
	if s.Terminal {
		return Printable(text)
	}
	return text
}

// Workflows draws a list of workflows. The status is a bare word, for the sake of awk and grep.
func (s Style) Workflows(list []api.WorkflowSummary, withNamespace bool, now time.Time) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "STATUS", "AGE", "DURATION", "PROGRESS", "MESSAGE")}
	for _, w := range list {
		rows = append(rows, append(summaryCells(w, now), plain(w.Progress), plain(w.Message)))
	}
	return s.columns(namespaced(rows, withNamespace))
}

// Archive draws a list of archived workflows, with the UIDs that tell those of one name apart.
func (s Style) Archive(list []api.WorkflowSummary, withNamespace bool, now time.Time) []string {
	rows := [][]Text{heading("NAMESPACE", "NAME", "STATUS", "AGE", "DURATION", "UID")}
	for _, w := range list {
		rows = append(rows, append(summaryCells(w, now), plain(w.UID)))
	}
	return s.unbounded().columns(namespaced(rows, withNamespace))
}

// summaryCells are the columns with which both lists of workflows begin.
func summaryCells(w api.WorkflowSummary, now time.Time) []Text {
	_, color := phaseSymbol(w.Phase)
	duration := orDash(elapsed(w.StartedAt, w.FinishedAt, now))
	return []Text{plain(w.Namespace), plain(w.Name), paint(color, string(w.Phase)), plain(Duration(now.Sub(w.CreatedAt))), plain(duration)}
}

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
