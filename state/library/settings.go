package library

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// The cluster's settings are one ConfigMap. This file checks it before it is stored, and reads its workflow defaults.

const defaultsKey = "workflowDefaults"

// CheckSettings refuses settings that would be misread, or under which submissions would fail.
func CheckSettings(settings *structs.ConfigMap) error {
	if len(settings.BinaryData) > 0 {
		return errors.New("the settings are read from data, not from binaryData")
	}
	for _, key := range slices.Sorted(maps.Keys(settings.Data)) {
		if err := checkSetting(key, settings.Data[key]); err != nil {
			return err
		}
	}
	return nil
}

func checkSetting(key, text string) error {
	namespace, ofOne := strings.CutPrefix(key, structs.SettingNamespaceParallelism+".")
	switch {
	case key == defaultsKey:
		_, err := DefaultsOf(map[string]string{key: text})
		return err
	case ofOne:
		if err := spec.ValidNamespace(namespace); err != nil {
			return fmt.Errorf("in the setting %.80q: %w", key, err)
		}
	case key != structs.SettingParallelism && key != structs.SettingNamespaceParallelism:
		return fmt.Errorf("the settings have no key %.80q, only %s, %s, %s and %[4]s.NAMESPACE",
			key, defaultsKey, structs.SettingParallelism, structs.SettingNamespaceParallelism)
	}
	if _, ok := structs.ParseLimit(text); !ok {
		return fmt.Errorf("the setting %s must be a whole number, or 0 for no limit, not %.80q", key, text)
	}
	return nil
}

// Defaults returns the setting workflowDefaults, over which every workflow's spec is merged, or nil.
func Defaults(r state.Reader) (*spec.WorkflowSpec, error) { return DefaultsOf(r.Settings()) }

// DefaultsOf is Defaults for settings that are not stored.
func DefaultsOf(settings map[string]string) (*spec.WorkflowSpec, error) {
	text := settings[defaultsKey]
	if text == "" {
		return nil, nil
	}
	defaults, faults := manifest.ReadDefaults(manifest.Source{Name: defaultsKey, Data: []byte(text)})
	if len(faults) == 0 {
		return defaults, nil
	}
	lines := make([]string, len(faults))
	for i, f := range faults {
		lines[i] = fmt.Sprintf("line %d, column %d: %s", f.Line, f.Column, f.Message)
	}
	return nil, fmt.Errorf("in the setting %s, %s", defaultsKey, strings.Join(lines, "; "))
}
