package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state/library"
)

// Overrides are the flags of submit and run that change a workflow before it is validated.
type Overrides struct {
	// Options has the flags that need no parsing.
	Options       manifest.Options
	ParameterFile string
	parameters    []string
	labels        []string
	strategy      spec.FailFastStrategy
}

func AddOverrides(cmd *cobra.Command) *Overrides {
	o := &Overrides{}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.parameters, "parameter", "p", nil, "set a workflow parameter, as `NAME=VALUE` (repeatable)")
	flags.StringVarP(&o.ParameterFile, "parameter-file", "f", "", "read parameters from a YAML or JSON `FILE`; -p wins over it")
	flags.StringVar(&o.Options.Entrypoint, "entrypoint", "", "start at this `TEMPLATE`")
	flags.StringVar(&o.Options.Name, "name", "", "give the workflow this `NAME`")
	flags.StringVar(&o.Options.GenerateName, "generate-name", "", "name the workflow with this `PREFIX` and a random suffix")
	flags.StringArrayVarP(&o.labels, "labels", "l", nil, "add labels, as `KEY=VALUE,...`")
	flags.Var(command.OneOf(&o.strategy, spec.FailFastStrategies...), "fail-fast-strategy",
		"what a failure does to the steps still running, as a `STRATEGY`: Wait, Stop or Terminate")
	return o
}

// LoadWorkflows reads files that are about to run, with the overrides applied.
func LoadWorkflows(env *command.Env, paths []string, o *Overrides, sources ...manifest.Source) (bundle *manifest.Bundle, err error) {
	options := o.Options
	options.Purpose, options.FailFastStrategy = manifest.Run, string(o.strategy)
	if options.Name != "" && options.GenerateName != "" {
		return nil, command.Usagef("--name and --generate-name exclude each other")
	}
	if options.Labels, err = parseLabels(o.labels); err != nil {
		return nil, err
	}
	if o.ParameterFile != "" {
		if options.Parameters, err = readParameters(env, o.ParameterFile); err != nil {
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

	bundle, err = LoadValid(env, paths, options, sources...)
	switch {
	case err != nil:
		return nil, err
	case len(bundle.Workflows) == 0:
		return nil, errors.New("the files hold no workflow; `weir apply` stores other objects")
	case len(bundle.Workflows) > 1 && options.Name != "":
		return nil, command.Usagef("--name fits one workflow, and the files hold %d", len(bundle.Workflows))
	}
	return bundle, nil
}

func readParameters(env *command.Env, path string) ([]manifest.Parameter, error) {
	data, err := ReadFile(env, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", NameOf(path), err)
	}
	parameters, faults := manifest.ReadParameters(manifest.Source{Name: NameOf(path), Data: data})
	return parameters, ReportFaults(env, faults)
}

// cutPair splits a flag's NAME=VALUE at the first equals sign.
func cutPair(flag, pair string) (name, value string, err error) {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || name == "" {
		return "", "", command.Usagef("--%s wants NAME=VALUE, not %q", flag, pair)
	}
	return name, value, nil
}

// parseLabels reads the values of --labels, each of which is pairs with commas between.
func parseLabels(lists []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, list := range lists {
		for pair := range strings.SplitSeq(list, ",") {
			name, value, err := cutPair("labels", pair)
			if err != nil {
				return nil, err
			}
			labels[name] = value
		}
	}
	return labels, nil
}

// StartableKinds are the kinds that --from takes, by their names in files.
var StartableKinds = map[string]api.Kind{
	spec.KindWorkflowTemplate: api.KindTemplate, spec.KindClusterWorkflowTemplate: api.KindClusterTemplate, spec.KindCronWorkflow: api.KindCron,
}

// WorkflowFrom returns a file with the workflow that --from KIND/NAME stands for, or none if from is empty.
// scheduled is --scheduled-time, and find returns the spec of the object.
func WorkflowFrom(from, scheduled string, find func(api.Kind, string) (json.RawMessage, error)) ([]manifest.Source, error) {
	word, name, _ := strings.Cut(from, "/")
	kind, known := StartableKinds[library.KindNamed(word)]
	if from != "" && (!known || name == "") {
		return nil, command.Usagef("--from wants workflowtemplate/NAME, clusterworkflowtemplate/NAME or cronworkflow/NAME, not %q", from)
	}
	if scheduled == "" {
		scheduled = time.Now().UTC().Format(time.RFC3339)
	} else if kind != api.KindCron {
		return nil, command.Usagef("--scheduled-time needs --from cronworkflow/NAME")
	} else if _, err := time.Parse(time.RFC3339, scheduled); err != nil {
		return nil, command.Usagef("--scheduled-time wants a time like 2026-01-31T03:00:00Z, not %q", scheduled)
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
	data, err := command.Documents(w)
	return []manifest.Source{{Name: from, Data: data}}, err
}
