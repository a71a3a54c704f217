package library

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// The keys of the settings. A dot and a namespace may follow the last.
const (
	defaultsKey             = "workflowDefaults"
	parallelismKey          = "parallelism"
	namespaceParallelismKey = "namespaceParallelism"
)

func settingsOf(r state.Reader) map[string]string {
	if settings := r.ConfigMap(structs.SystemNamespace, structs.SettingsName); settings != nil {
		return settings.Data
	}
	return nil
}

// CheckSettings refuses settings under which submissions would fail.
func CheckSettings(settings *structs.ConfigMap) error {
	for _, key := range slices.Sorted(maps.Keys(settings.Data)) {
		base, namespace, dotted := strings.Cut(key, ".")
		switch n, err := strconv.Atoi(strings.TrimSpace(settings.Data[key])); {
		case key == defaultsKey:
		case key != parallelismKey && (base != namespaceParallelismKey || dotted && spec.ValidNamespace(namespace) != nil):
			return fmt.Errorf("the settings have no key %.80q, only %s, %s, %s and %[4]s.NAMESPACE", key, defaultsKey, parallelismKey, namespaceParallelismKey)
		case err != nil || n < 1:
			return fmt.Errorf("the setting %s must be a number of workflows, at least 1; leave it out for no limit", key)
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

// Gates names the semaphores by which the settings bound how many workflows run, for a workflow of a namespace.
// As locks they have a queue, priorities and an explanation in `weir why` without any code of their own.
func Gates(r state.Reader, namespace string) (locks []string) {
	settings := settingsOf(r)
	for _, key := range []string{parallelismKey, namespaceParallelismKey + "." + namespace} {
		if _, set := entry(settings, key); set {
			locks = append(locks, structs.LockName(structs.SystemNamespace, structs.LockConfigMap, structs.SettingsName+"/"+key))
		}
	}
	return locks
}

// Limit returns the text of a semaphore's limit. In the settings, a namespace without an entry has that of all namespaces.
func Limit(configMap *structs.ConfigMap, key string) (text string, set bool) {
	if configMap.Namespace == structs.SystemNamespace && configMap.Name == structs.SettingsName {
		return entry(configMap.Data, key)
	}
	text, set = configMap.Data[key]
	return text, set
}

func entry(settings map[string]string, key string) (text string, set bool) {
	if text, set = settings[key]; !set {
		base, _, _ := strings.Cut(key, ".")
		text, set = settings[base]
	}
	return text, set
}
