package preview

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	stored "github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
)

// library is the files' objects as a workflow of one namespace sees them.
type library struct {
	*manifest.Bundle
	namespace string
}

func (l library) sees(m spec.ObjectMeta) bool { return cmp.Or(m.Namespace, l.namespace) == l.namespace }

func (l library) templates(cluster bool) map[string]*spec.WorkflowSpec {
	all := map[string]*spec.WorkflowSpec{}
	for _, t := range l.ClusterWorkflowTemplates {
		if cluster {
			all[t.Metadata.Name] = &t.Spec
		}
	}
	for _, t := range l.WorkflowTemplates {
		if !cluster && l.sees(t.Metadata) {
			all[t.Metadata.Name] = &t.Spec
		}
	}
	return all
}

func (l library) Template(cluster bool, name string) (*spec.WorkflowSpec, error) {
	return l.templates(cluster)[name], nil
}

func (l library) Names(cluster bool) []string { return slices.Sorted(maps.Keys(l.templates(cluster))) }

func (l library) configMap(name string) map[string]string {
	for _, m := range l.ConfigMaps {
		if m.Metadata.Name == name && l.sees(m.Metadata) {
			return m.Data
		}
	}
	return nil
}

func (l library) defaults() (*spec.WorkflowSpec, error) {
	return stored.DefaultsOf(library{l.Bundle, structs.SystemNamespace}.configMap(structs.SettingsName))
}
