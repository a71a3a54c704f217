package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state/library"
)

// overrides are the flags of submit and run that change a workflow before it is validated.
type overrides struct {
	options       manifest.Options
	parameters    []string
	parameterFile string
	labels        []string
	strategy      spec.FailFastStrategy
}

func addOverrides(cmd *cobra.Command) *overrides {
	o, flags := &overrides{}, cmd.Flags()
	flags.StringArrayVarP(&o.parameters, "parameter", "p", nil, "set a workflow parameter, as `NAME=VALUE` (repeatable)")
	flags.StringVarP(&o.parameterFile, "parameter-file", "f", "", "read parameters from a YAML or JSON `FILE`; -p wins over it")
	flags.StringVar(&o.options.Entrypoint, "entrypoint", "", "start at this `TEMPLATE`")
	flags.StringVar(&o.options.Name, "name", "", "give the workflow this `NAME`")
	flags.StringVar(&o.options.GenerateName, "generate-name", "", "name the workflow with this `PREFIX` and a random suffix")
	flags.StringArrayVarP(&o.labels, "labels", "l", nil, "add labels, as `KEY=VALUE,...`")
	flags.Var(oneOf(&o.strategy, spec.FailFastStrategies...), "fail-fast-strategy",
		"what a failure does to the steps still running, as a `STRATEGY`: Wait, Stop or Terminate")
	return o
}

// loadWorkflows reads files that are about to run, with the overrides applied.
func (a *app) loadWorkflows(paths []string, o *overrides, sources ...manifest.Source) (bundle *manifest.Bundle, err error) {
	options := o.options
	options.Purpose, options.FailFastStrategy = manifest.Run, string(o.strategy)
	if options.Name != "" && options.GenerateName != "" {
		return nil, usagef("--name and --generate-name exclude each other")
	}
	options.Labels, err = parseLabels("labels", o.labels)
	if err != nil {
		return nil, err
	}
	if o.parameterFile != "" {
		options.Parameters, err = a.readParameters(o.parameterFile)
		if err != nil {
			return nil, err
		}
	}
	for _, pair := range o.parameters {
		name, value, err := cutPair("parameter", pair)
		if err != nil {
			return nil, err
		}
		options.Parameters = slices.DeleteFunc(options.Parameters, func(p manifest.Parameter) bool { return p.Name == name })
		options.Parameters = append(options.Parameters, manifest.Parameter{Name: name, Value: value})
	}

	bundle, err = a.loadValid(paths, options, sources...)
	switch {
	case err != nil:
		return nil, err
	case len(bundle.Workflows) == 0:
		return nil, errors.New("the files hold no workflow; `weir apply` stores other objects")
	case len(bundle.Workflows) > 1 && options.Name != "":
		return nil, usagef("--name fits one workflow, and the files hold %d", len(bundle.Workflows))
	}
	return bundle, nil
}

func (a *app) readParameters(path string) ([]manifest.Parameter, error) {
	data, err := a.readFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", fileName(path), err)
	}
	parameters, faults := manifest.ReadParameters(manifest.Source{Data: data})
	for i := range faults {
		faults[i].File = fileName(path)
	}
	return parameters, a.refuse(faults)
}

// cutPair splits a flag's NAME=VALUE at the first equals sign.
func cutPair(flag, pair string) (name, value string, err error) {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || name == "" {
		return "", "", usagef("--%s wants NAME=VALUE, not %q", flag, pair)
	}
	return name, value, nil
}

// parseLabels reads a repeatable flag of comma-separated pairs.
func parseLabels(flag string, lists []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, list := range lists {
		for pair := range strings.SplitSeq(list, ",") {
			name, value, err := cutPair(flag, pair)
			if err != nil {
				return nil, err
			}
			labels[name] = value
		}
	}
	return labels, nil
}

var startableKinds = map[string]api.Kind{
	spec.KindWorkflowTemplate: api.KindTemplate, spec.KindClusterWorkflowTemplate: api.KindClusterTemplate, spec.KindCronWorkflow: api.KindCron,
}

// workflowOf is workflowFrom for objects whose specs find gives.
func workflowOf(from, scheduled string, find func(api.Kind, string) (json.RawMessage, error)) ([]manifest.Source, error) {
	word, name, _ := strings.Cut(from, "/")
	kind, known := startableKinds[library.KindNamed(word)]
	if from != "" && (!known || name == "") {
		return nil, usagef("--from wants workflowtemplate/NAME, clusterworkflowtemplate/NAME or cronworkflow/NAME, not %q", from)
	}
	if scheduled == "" {
		scheduled = time.Now().UTC().Format(time.RFC3339)
	} else if kind != api.KindCron {
		return nil, usagef("--scheduled-time needs --from cronworkflow/NAME")
	} else if _, err := time.Parse(time.RFC3339, scheduled); err != nil {
		return nil, usagef("--scheduled-time wants a time like 2026-01-31T03:00:00Z, not %q", scheduled)
	}
	if from == "" {
		return nil, nil
	}
	stored, err := find(kind, name)
	if err != nil {
		return nil, err
	}
	w, err := library.WorkflowFrom(library.KindNamed(word), name, stored, scheduled)
	if err != nil {
		return nil, err
	}
	data, err := documents(w)
	return []manifest.Source{{Name: from, Data: data}}, err
}
