package local

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/stub"
)

// inputs holds the flags that say what `run` makes of its files. Its methods load the files accordingly.
type inputs struct {
	*command.Env
	overrides            *files.Overrides
	from, scheduled      string
	stubFlags, stubFiles []string
	// stubs are those of the flags and the files, once they are read.
	stubs stub.Set
}

func addInputs(env *command.Env, cmd *cobra.Command) *inputs {
	f := &inputs{Env: env, overrides: files.AddOverrides(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&f.from, "from", "", "run the files' workflowtemplate, clusterworkflowtemplate or cronworkflow `KIND/NAME`, and none of their Workflows")
	flags.StringVar(&f.scheduled, "scheduled-time", "", "for a CronWorkflow, the `TIME` of workflow.scheduledTime, as in 2026-01-31T03:00:00Z (default now)")
	flags.StringArrayVar(&f.stubFlags, "stub", nil, "replace a template by outcomes, as `TEMPLATE[=ATTEMPT,...]`: each an exit code, or like {result: ok} (repeatable)")
	flags.StringArrayVar(&f.stubFiles, "stubs", nil, "read stubs from a YAML or JSON `FILE` (repeatable); --stub wins over it")
	return f
}

// loadBundle returns the objects as they are to be submitted, with at least one workflow.
func (f *inputs) loadBundle(paths []string) (_ *manifest.Bundle, err error) {
	if f.stubs, err = readStubs(f.Env, f.stubFiles, f.stubFlags); err != nil {
		return nil, err
	}
	sources, err := f.readSources(paths, append([]string{f.overrides.ParameterFile}, f.stubFiles...))
	if err != nil {
		return nil, err
	}
	f.overrides.Options.Stubs = f.stubs
	if sources, err = f.addWorkflow(sources); err != nil {
		return nil, err
	}
	bundle, err := files.LoadWorkflows(f.Env, nil, f.overrides, sources...)
	if err != nil {
		return nil, err
	}
	if err := applyStubs(f.Env, bundle, f.stubs); err != nil {
		return nil, err
	}
	// The agent is thrown away, so a schedule must start nothing, and no workflow may move to the archive before it has been shown.
	bundle.CronWorkflows = nil
	for _, object := range objectsOf(bundle) {
		object.Spec.TTLStrategy = nil
	}
	return bundle, nil
}

// readSources reads each file once, however many arguments lead to it. It skips those in taken, which other flags have named.
func (f *inputs) readSources(paths, taken []string) (sources []manifest.Source, err error) {
	if paths, err = files.ExpandFolders(paths); err != nil {
		return nil, err
	}
	var seen []os.FileInfo
	var distinct []string
	for i, path := range slices.Concat(taken, paths) {
		info, err := os.Stat(path)
		repeated := err == nil && slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) })
		if i >= len(taken) && !repeated {
			distinct = append(distinct, path)
		}
		seen = append(seen, info)
	}
	sources, unread := files.ReadSources(f.Env, distinct)
	if len(unread) > 0 {
		return nil, files.ReportFaults(f.Env, slices.Concat(unread, manifest.Load(sources, manifest.Options{Purpose: manifest.Run}).Faults))
	}
	return sources, nil
}

// startable is a template or a CronWorkflow, from which a workflow can be started.
type startable struct {
	kind     api.Kind
	word     string // the kind as --from spells it
	metadata spec.ObjectMeta
	workflow *spec.WorkflowSpec
	cron     *spec.CronWorkflowSpec
}

func (s startable) String() string { return s.word + "/" + s.metadata.Name }

func startablesOf(bundle *manifest.Bundle) (all []startable) {
	for _, t := range bundle.WorkflowTemplates {
		all = append(all, startable{api.KindTemplate, "workflowtemplate", t.Metadata, &t.Spec, nil})
	}
	for _, t := range bundle.ClusterWorkflowTemplates {
		all = append(all, startable{api.KindClusterTemplate, "clusterworkflowtemplate", t.Metadata, &t.Spec, nil})
	}
	for _, c := range bundle.CronWorkflows {
		all = append(all, startable{api.KindCron, "cronworkflow", c.Metadata, &c.Spec.WorkflowSpec, &c.Spec})
	}
	return all
}

// objectsOf lists all of a bundle's objects that have templates.
func objectsOf(bundle *manifest.Bundle) []stub.Object {
	return slices.Concat(
		lists.Map(bundle.Workflows, func(w *spec.Workflow) stub.Object { return stub.Object{Metadata: w.Metadata, Spec: &w.Spec} }),
		lists.Map(startablesOf(bundle), func(s startable) stub.Object { return stub.Object{Metadata: s.metadata, Spec: s.workflow} }),
	)
}

// addWorkflow adds the workflow that --from names or, if the files have none, the only one that they could mean.
func (f *inputs) addWorkflow(sources []manifest.Source) ([]manifest.Source, error) {
	found := manifest.Load(sources, manifest.Options{Purpose: manifest.Run, Stubs: f.stubs})
	all := startablesOf(found)
	from := f.from
	if from == "" && len(found.Workflows) == 0 {
		if len(found.Errors()) > 0 {
			return nil, files.ReportFaults(f.Env, found.Faults)
		}
		only, err := onlyStartable(all, f.overrides.Options.Entrypoint)
		if err != nil {
			return nil, err
		}
		from = only.String()
		f.Notef("the files hold no Workflow, so %s is run", from)
	}
	added, err := files.WorkflowFrom(from, f.scheduled, func(kind api.Kind, name string) (json.RawMessage, error) {
		i := slices.IndexFunc(all, func(s startable) bool { return s.kind == kind && s.metadata.Name == name })
		if i < 0 {
			return nil, cmp.Or(files.ReportFaults(f.Env, found.Errors()), fmt.Errorf("the files hold no %s%s", from, listChoices(", only ", all)))
		}
		f.Config.Namespace = cmp.Or(all[i].metadata.Namespace, f.Config.Namespace)
		return json.Marshal(all[i].cron)
	})
	f.overrides.Options.WorkflowsOf = from
	return append(sources, added...), err
}

// onlyStartable returns the one object that has an entrypoint, or the template that --entrypoint names.
func onlyStartable(all []startable, entrypoint string) (startable, error) {
	fit := slices.DeleteFunc(slices.Clone(all), func(s startable) bool {
		if entrypoint != "" {
			return !slices.ContainsFunc(s.workflow.Templates, func(t spec.Template) bool { return t.Name == entrypoint })
		}
		return s.workflow.Entrypoint == "" && s.cron == nil
	})
	switch {
	case len(fit) == 1:
		return fit[0], nil
	case len(fit) > 1:
		return startable{}, command.Usagef("the files hold no Workflow, and several objects to start one from: choose%s", listChoices(" --from ", fit))
	case len(all) > 0 && entrypoint != "":
		return startable{}, fmt.Errorf("the files hold no template %q", entrypoint)
	case len(all) > 0:
		return startable{}, errors.New("the files hold no Workflow, and no template with an entrypoint: name one with --entrypoint")
	}
	return startable{}, errors.New("the files hold no workflow, and nothing to start one from")
}

func listChoices(lead string, choices []startable) string {
	if len(choices) == 0 {
		return ""
	}
	return lead + strings.Join(lists.Map(choices, startable.String), " or ")
}
