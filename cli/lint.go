package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/nomad"
)

func (a *app) lintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint FILE|FOLDER...",
		Short: "Find the faults in files, without an agent",
		Long: `Find the faults in files, and print each as file:line:column: message.
References resolve across all the files given. Warnings alone do not fail. -o name lists the files with faults.
A folder stands for its .yaml, .yml and .json files, without stubs and the results of "weir run". A file named *.hcl is a Nomad job.

With --compat, tell for each file what runs as in Argo, and what is ignored, differs or is refused.
That fails if a file would not run, and -o name lists those files.`,
		Args: command.Arguments(1, command.Unlimited),
	}
	compat := cmd.Flags().Bool("compat", false, "compare each file with what Argo would do")
	out := a.AddOutput(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		paths, err := files.ExpandFolders(args)
		if err != nil {
			return err
		}
		if *compat {
			return a.compat(paths, out)
		}
		return a.printLint(paths, out)
	}
	return cmd
}

// lintReport is what -o json and -o yaml print.
type lintReport struct {
	Faults   []api.Fault `json:"faults"`
	Warnings []api.Fault `json:"warnings"`
}

func apiFault(f manifest.Fault) api.Fault {
	return api.Fault{File: f.File, Line: f.Line, Column: f.Column, Message: f.Message}
}

// printLint is `weir lint` without --compat. It prints the faults and a summary, and fails if any is an error.
func (a *app) printLint(paths []string, out *command.Printer) (err error) {
	bundle := a.lint(paths)
	faults, warnings := bundle.Errors(), bundle.Warnings()
	if out.Format == "" {
		files.PrintFaults(a.Stderr, warnings)
		files.PrintFaults(a.Stdout, faults)
	} else {
		report := lintReport{Faults: lists.Map(faults, apiFault), Warnings: lists.Map(warnings, apiFault)}
		names := lists.Map(faults, func(f manifest.Fault) string { return render.OneLine(f.File) })
		if err := out.Print(report, slices.Compact(slices.Sorted(slices.Values(names))), nil); err != nil {
			return err
		}
	}

	verdict := a.Stderr.Style().Paint(render.Green, "✔") + " no faults"
	if len(faults) > 0 {
		verdict = a.Stderr.Style().Paint(render.Red, "✖") + " " + render.Count(len(faults), "fault")
		err = command.ErrFailed
	}
	if len(warnings) > 0 {
		verdict += " and " + render.Count(len(warnings), "warning")
	}
	a.Stderr.Print(fmt.Sprintf("%s in %s", verdict, render.Count(len(paths), "file")))
	return err
}

// lint reads the files named *.hcl as Nomad jobs, and the others together as manifests.
func (a *app) lint(paths []string) *manifest.Bundle {
	bundle := files.Load(a.Env, slices.DeleteFunc(slices.Clone(paths), isNomadJob), manifest.Options{Purpose: manifest.Lint})
	for _, path := range paths {
		if !isNomadJob(path) {
			continue
		}
		sources, faults := files.ReadSources(a.Env, []string{path})
		if len(sources) > 0 {
			_, faults = nomad.Load(path, sources[0].Data)
		}
		bundle.Faults = append(bundle.Faults, faults...)
	}
	return bundle
}

func isNomadJob(path string) bool { return strings.EqualFold(filepath.Ext(path), ".hcl") }

// compat is `weir lint --compat`. It tells how each file would fare, and fails if any would not run. With -o name it lists those files.
func (a *app) compat(paths []string, out *command.Printer) error {
	if i := slices.IndexFunc(paths, isNomadJob); i >= 0 {
		return command.Usagef("--compat compares with Argo, and %s is a Nomad job", paths[i])
	}
	sources, faults := files.ReadSources(a.Env, paths)
	unread := lists.Map(faults, func(f manifest.Fault) manifest.Compatibility {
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
		return command.ErrFailed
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
