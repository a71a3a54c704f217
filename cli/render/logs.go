package render

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
)

// Log draws a line of a task's output after the name of its step, which always has the same colour.
func (s Style) Log(line api.LogLine, timestamps bool) string {
	return s.logPrefix(line, timestamps, s.Paint) + s.taskText(line.Text)
}

func (Style) logPrefix(line api.LogLine, timestamps bool, paint func(Color, string) string) (prefix string) {
	if mark := retryMark(line); mark != "" {
		prefix = paint(Faint, mark) + " "
	}
	name := OneLine(cmp.Or(line.DisplayName, line.Step))
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name))
	prefix += paint(stepColors[hash.Sum32()%uint32(len(stepColors))], name+":") + " "
	if timestamps {
		prefix += paint(Faint, line.Time.UTC().Format("2006-01-02T15:04:05.000000Z")) + " "
	}
	return prefix
}

// retryMark names the rerun and the retry that a line belongs to, as in "[rerun 1, retry 2]". A first attempt of a first run has none.
func retryMark(line api.LogLine) string {
	var parts []string
	if line.Rerun > 0 {
		parts = append(parts, "rerun "+strconv.Itoa(line.Rerun))
	}
	if slices.ContainsFunc(line.Retries, func(n int) bool { return n > 0 }) {
		parts = append(parts, "retry "+strings.Join(lists.Map(line.Retries, strconv.Itoa), "."))
	}
	if len(parts) == 0 {
		return ""
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// Log prints a line of a task's output. On a live screen, an unfinished line is redrawn in place until the next of its stream replaces it.
func (s *Screen) Log(style Style, line api.LogLine, timestamps bool) {
	s.mu.Lock()
	at := slices.IndexFunc(s.unfinished, func(old api.LogLine) bool { return old.Step == line.Step && old.Stream == line.Stream })
	switch stays := line.Unfinished && line.Text != ""; {
	case stays && at >= 0:
		s.unfinished[at] = line
	case stays:
		s.unfinished = append(s.unfinished, line)
	case at >= 0:
		s.unfinished = slices.Delete(s.unfinished, at, at+1)
		line.Text = line.LastState() // The earlier states have been seen.
	}
	if line.Unfinished && s.frame == nil {
		s.show(func(Style, time.Time) []string { return nil })
	}
	s.mu.Unlock()
	if !line.Unfinished {
		s.Print(style.Log(line, timestamps))
	}
}

// unfinishedRows draws the last state of each unfinished line in one row, within a third of the window.
func (s Style) unfinishedRows(lines []api.LogLine) []string {
	return lists.Map(lines[:min(len(lines), max(s.Height/3, 1))], func(line api.LogLine) string {
		prefix := s.logPrefix(line, false, func(_ Color, text string) string { return text })
		return s.line(join(paint(Faint, prefix), plain(line.LastState())))
	})
}
