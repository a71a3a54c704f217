package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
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
		Args: Arguments(1, Unlimited),
	}
	compat := cmd.Flags().Bool("compat", false, "compare each file with what Argo would do")
	out := a.AddOutput(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		paths, err := ExpandFolders(args)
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

func (a *app) printLint(paths []string, out *Printer) (err error) {
	bundle := a.lint(paths)
	faults, warnings := bundle.Errors(), bundle.Warnings()
	if out.Format == "" {
		PrintFaults(a.Stderr, warnings)
		PrintFaults(a.Stdout, faults)
	} else {
		report := lintReport{Faults: Map(faults, apiFault), Warnings: Map(warnings, apiFault)}
		names := Map(faults, func(f manifest.Fault) string { return render.OneLine(f.File) })
		if err := out.Print(report, slices.Compact(slices.Sorted(slices.Values(names))), nil); err != nil {
			return err
		}
	}

	verdict := a.Stderr.Style().Paint(render.Green, "✔") + " no faults"
	if len(faults) > 0 {
		verdict = a.Stderr.Style().Paint(render.Red, "✖") + " " + render.Count(len(faults), "fault")
		err = ErrFailed
	}
	if len(warnings) > 0 {
		verdict += " and " + render.Count(len(warnings), "warning")
	}
	a.Stderr.Print(fmt.Sprintf("%s in %s", verdict, render.Count(len(paths), "file")))
	return err
}

// lint reads the files named *.hcl as Nomad jobs, and the others together as manifests.
func (a *app) lint(paths []string) *manifest.Bundle {
	bundle := Load(a.Env, slices.DeleteFunc(slices.Clone(paths), isNomadJob), manifest.Options{Purpose: manifest.Lint})
	for _, path := range paths {
		if !isNomadJob(path) {
			continue
		}
		sources, faults := ReadSources(a.Env, []string{path})
		if len(sources) > 0 {
			_, faults = nomad.Load(path, sources[0].Data)
		}
		bundle.Faults = append(bundle.Faults, faults...)
	}
	return bundle
}

func isNomadJob(path string) bool { return strings.EqualFold(filepath.Ext(path), ".hcl") }
