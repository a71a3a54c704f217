package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec/manifest"
)

// compat is `weir lint --compat`. It tells how each file would fare, and fails if any would not run. With -o name it lists those files.
func (a *app) compat(paths []string, out *Printer) error {
	if i := slices.IndexFunc(paths, isNomadJob); i >= 0 {
		return Usagef("--compat compares with Argo, and %s is a Nomad job", paths[i])
	}
	sources, faults := ReadSources(a.Env, paths)
	unread := Map(faults, func(f manifest.Fault) manifest.Compatibility {
		findings := []manifest.Finding{{Verdict: manifest.Invalid, Reason: f.Message}}
		return manifest.Compatibility{File: f.File, Verdict: manifest.Invalid, AsIs: []string{}, Findings: findings}
	})
	reports := slices.Concat(unread, manifest.Compat(sources))
	var failing []string
	for _, fileReport := range reports {
		if !fileReport.Verdict.Runs() {
			failing = append(failing, render.OneLine(fileReport.File))
		}
	}
	if err := out.Print(reports, failing, func() []string { return compatLines(a.Stdout.Style(), reports) }); err != nil {
		return err
	}
	a.Stderr.Print(compatSummary(reports))
	if failing != nil {
		return ErrFailed
	}
	return nil
}

func compatLines(style render.Style, reports []manifest.Compatibility) (lines []string) {
	for _, fileReport := range reports {
		symbol, outcome := "✔", "runs as is"
		if !fileReport.Verdict.Runs() {
			symbol, outcome = "✖", "does not run"
		} else if fileReport.Verdict != manifest.AsIs {
			outcome = "runs as is, except for"
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s", style.Paint(verdictColor(fileReport.Verdict), symbol), render.OneLine(fileReport.File), outcome))
		for _, f := range fileReport.Findings {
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
func compatSummary(reports []manifest.Compatibility) string {
	counts := map[manifest.Verdict]int{}
	for _, fileReport := range reports {
		counts[fileReport.Verdict]++
	}
	var parts []string
	for _, verdict := range manifest.Verdicts {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[verdict], verdict))
		}
	}
	return render.Count(len(reports), "file") + ": " + strings.Join(parts, ", ")
}
