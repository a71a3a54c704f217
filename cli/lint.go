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
		Args: arguments(1, unlimited),
	}
	compat := cmd.Flags().Bool("compat", false, "compare each file with what Argo would do")
	out := a.printer(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		paths, err := expandFolders(args)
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

func (a *app) printLint(paths []string, out *printer) (err error) {
	bundle := a.lint(paths)
	faults, warnings := bundle.Errors(), bundle.Warnings()
	if out.format == "" {
		printFaults(a.stderr, warnings)
		printFaults(a.stdout, faults)
	} else {
		report := lintReport{Faults: mapped(faults, apiFault), Warnings: mapped(warnings, apiFault)}
		files := mapped(faults, func(f manifest.Fault) string { return render.OneLine(f.File) })
		if err := out.print(report, slices.Compact(slices.Sorted(slices.Values(files))), nil); err != nil {
			return err
		}
	}

	verdict := a.stderr.style().Paint(render.Green, "✔") + " no faults"
	if len(faults) > 0 {
		verdict, err = a.stderr.style().Paint(render.Red, "✖")+" "+render.Count(len(faults), "fault"), errFailed
	}
	if len(warnings) > 0 {
		verdict += " and " + render.Count(len(warnings), "warning")
	}
	a.stderr.print(fmt.Sprintf("%s in %s", verdict, render.Count(len(paths), "file")))
	return err
}

// lint reads the files named *.hcl as Nomad jobs, and the others together as manifests.
func (a *app) lint(paths []string) *manifest.Bundle {
	var manifests []string
	var ofJobs []manifest.Fault
	for _, path := range paths {
		if !isNomadJob(path) {
			manifests = append(manifests, path)
		} else if data, err := a.readFile(path); err != nil {
			ofJobs = append(ofJobs, manifest.Fault{File: path, Message: err.Error()})
		} else {
			_, faults := nomad.Load(path, data)
			ofJobs = append(ofJobs, faults...)
		}
	}
	bundle := a.load(manifests, manifest.Options{Purpose: manifest.Lint})
	bundle.Faults = append(bundle.Faults, ofJobs...)
	return bundle
}

func isNomadJob(path string) bool { return strings.EqualFold(filepath.Ext(path), ".hcl") }
