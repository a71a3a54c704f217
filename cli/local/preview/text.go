package preview

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec"
)

// Lines draws the preview as a tree.
func (w *Workflow) Lines(style render.Style) []string { return w.Entrypoint.lines(style, "") }

// lines draws a step and all below it. prefix is its group's number, or the arrow of a hook.
func (s *Step) lines(style render.Style, prefix string) []string {
	head := style.Paint(render.Bold, render.OneLine(prefix+s.Name))
	lines := []string{head + "  " + style.Paint(render.Faint, render.OneLine(strings.Join(s.remarks(), ", ")))}
	children, bar := slices.Concat(s.Steps, s.Hooks), "  "
	if len(children) > 0 {
		bar = "│ "
	}
	for _, detail := range s.details() {
		lines = append(lines, strings.TrimRight(bar+render.Printable(detail), " "))
	}
	for _, problem := range s.Problems {
		lines = append(lines, bar+style.Paint(render.Red, "problem: "+render.OneLine(problem)))
	}
	for i, child := range children {
		prefix, first, rest := "", "├─ ", "│  "
		if i == len(children)-1 {
			first, rest = "└─ ", "   "
		}
		if i >= len(s.Steps) {
			prefix = "↳ "
		} else if child.Group > 0 {
			prefix = fmt.Sprintf("%d. ", child.Group)
		}
		for _, line := range child.lines(style, prefix) {
			lines, first = append(lines, strings.TrimRight(first+line, " ")), rest
		}
	}
	return lines
}

// remarks returns what stands beside a step's name.
func (s *Step) remarks() (remarks []string) {
	add := func(lead, text string) {
		if text != "" {
			remarks = append(remarks, lead+text)
		}
	}
	switch {
	case s.Items != nil:
		add("loop of ", render.Count(*s.Items, "item"))
	case s.Type == typeLoop:
		add("loop over ", s.Over)
	case s.Type == "":
		add("", s.Template)
	default:
		add("", strings.TrimSpace(s.Template+" ("+s.Type+")"))
	}
	add("after ", s.Depends)
	switch {
	case s.Runs == nil:
		add("if ", s.When)
	case *s.Runs:
		add("runs since ", s.When)
	default:
		add("skipped since not ", s.When)
	}
	add("retries: ", s.Retries)
	add("not shown: ", s.Cut)
	return remarks
}

// details returns the lines below a step's name. Its inputs are listed only if it has no command that shows them.
func (s *Step) details() (lines []string) {
	for _, c := range s.Containers {
		line := []string{"$"}
		for _, name := range slices.Sorted(maps.Keys(c.Env)) {
			line = append(line, name+"="+quote(c.Env[name]))
		}
		if len(c.Command) == 0 {
			line = append(line, "<entrypoint>")
		}
		for _, word := range slices.Concat(c.Command, c.Args) {
			line = append(line, quote(word))
		}
		if c.Image != "" {
			line = slices.Insert(line, 0, c.Image)
		}
		if c.Name != "" {
			line = slices.Insert(line, 0, "["+c.Name+"]")
		}
		if c.Source != "" {
			line = append(line, "<script>\n    "+strings.ReplaceAll(strings.TrimRight(c.Source, "\n"), "\n", "\n    "))
		}
		lines = append(lines, strings.Split(strings.Join(line, " "), "\n")...)
	}
	if len(s.Containers) == 0 {
		for _, name := range slices.Sorted(maps.Keys(s.Inputs)) {
			lines = append(lines, render.OneLine(name+" = "+s.Inputs[name]))
		}
	}
	switch {
	case s.Request != "":
		lines = append(lines, render.OneLine(s.Request))
	case s.Duration != "":
		lines = append(lines, render.OneLine("waits for "+s.Duration))
	case s.Type == string(spec.BodySuspend) && (s.Runs == nil || *s.Runs):
		lines = append(lines, "waits for a person")
	}
	return lines
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote writes a word as a shell would need it.
func quote(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case strings.Contains(word, "'") && !strings.ContainsAny(word, "\"$`\\!"):
		return `"` + word + `"`
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
