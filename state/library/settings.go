package library

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// defaultsKey is the only key of the settings.
const defaultsKey = "workflowDefaults"

func settingsOf(r state.Reader) map[string]string {
	if settings := r.ConfigMap(structs.SystemNamespace, structs.SettingsName); settings != nil {
		return settings.Data
	}
	return nil
}

// CheckSettings refuses settings under which submissions would fail.
func CheckSettings(settings *structs.ConfigMap) error {
	for _, key := range slices.Sorted(maps.Keys(settings.Data)) {
		if key != defaultsKey {
			return fmt.Errorf("the settings have no key %.80q, only %s", key, defaultsKey)
		}
	}
	_, err := parseDefaults(settings.Data[defaultsKey])
	return err
}

// Defaults returns the part of a spec that lies beneath every workflow's, or nil.
func Defaults(r state.Reader) (*spec.WorkflowSpec, error) {
	return parseDefaults(settingsOf(r)[defaultsKey])
}

func parseDefaults(text string) (*spec.WorkflowSpec, error) {
	if text == "" {
		return nil, nil
	}
	// A template is held to the rules that fit a part of a spec.
	text += "\nkind: " + spec.KindWorkflowTemplate + "\nmetadata: {name: defaults}\n"
	bundle := manifest.Load([]manifest.Source{{Name: defaultsKey, Data: []byte(text)}}, manifest.Options{Purpose: manifest.Run})
	if faults := bundle.Errors(); len(faults) > 0 || len(bundle.WorkflowTemplates) != 1 {
		return nil, fmt.Errorf("%s must be YAML with the one key spec: %v", defaultsKey, faults)
	}
	return &bundle.WorkflowTemplates[0].Spec, nil
}
