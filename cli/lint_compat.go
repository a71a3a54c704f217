package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec/manifest"
)

// compat tells how each file would fare, and fails if any would not run. With -o name it lists those files.
func (a *app) compat(paths []string, out *printer) error {
	var sources []manifest.Source
	var unread []manifest.Compatibility
	for _, path := range paths {
		if isNomadJob(path) {
			return usagef("--compat compares with Argo, and %s is a Nomad job", path)
		}
		if data, err := a.readFile(path); err != nil {
			findings := []manifest.Finding{{Verdict: manifest.Invalid, Reason: err.Error()}}
			unread = append(unread, manifest.Compatibility{File: fileName(path), Verdict: manifest.Invalid, AsIs: []string{}, Findings: findings})
		} else {
			sources = append(sources, manifest.Source{Name: fileName(path), Data: data})
		}
	}
	files := slices.Concat(unread, manifest.Compat(sources))
	var failing []string
	for _, file := range files {
		if !file.Verdict.Runs() {
			failing = append(failing, render.OneLine(file.File))
		}
	}
	if err := out.print(files, failing, func() []string { return compatLines(a.stdout.style(), files) }); err != nil {
		return err
	}
	a.stderr.print(compatSummary(files))
	if failing != nil {
		return errFailed
	}
	return nil
}

func compatLines(style render.Style, files []manifest.Compatibility) (lines []string) {
	for _, file := range files {
		symbol, outcome := "✔", "runs as is"
		if !file.Verdict.Runs() {
			symbol, outcome = "✖", "does not run"
		} else if file.Verdict != manifest.AsIs {
			outcome = "runs as is, except for"
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s", style.Paint(verdictColor(file.Verdict), symbol), render.OneLine(file.File), outcome))
		for _, f := range file.Findings {
			place, text := "", f.Reason
			if f.Line > 0 {
				place = fmt.Sprintf("%d:%d", f.Line, f.Column)
			}
			if f.Field != "" {
				text = f.Field + ": " + text
			}
			verdict := style.Paint(verdictColor(f.Verdict), fmt.Sprintf("%-7s", f.Verdict))
			lines = append(lines, fmt.Sprintf("    %-7s %s  %s", place, verdict, render.OneLine(text)))
		}
	}
	return lines
}

func verdictColor(v manifest.Verdict) render.Color {
	switch {
	case v == manifest.AsIs:
		return render.Green
	case v.Runs():
		return render.Yellow
	}
	return render.Red
}

// compatSummary counts the files by their worst verdict.
func compatSummary(files []manifest.Compatibility) string {
	counts := map[manifest.Verdict]int{}
	for _, file := range files {
		counts[file.Verdict]++
	}
	var parts []string
	for _, verdict := range manifest.Verdicts {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[verdict], verdict))
		}
	}
	return render.Count(len(files), "file") + ": " + strings.Join(parts, ", ")
}
