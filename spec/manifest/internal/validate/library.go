package validate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest/internal/document"
)

// Library holds the stored templates that references may name. The zero value is empty.
type Library struct {
	// Partial is set if more templates may exist elsewhere, so that an unknown name is not a fault.
	Partial bool
	// Stored, if set, has the templates that the cluster stores. Those in the files come first.
	Stored spec.Library
	// Defaults, if set, are the operator's workflowDefaults.
	Defaults *spec.WorkflowSpec

	namespaced, cluster map[string][]*source
	storedCache         map[spec.WorkflowTemplateRef]*source // what Stored has answered; nil if it has no such object
}

// Add makes a file's WorkflowTemplate or ClusterWorkflowTemplate available to references.
func (l *Library) Add(t *spec.Workflow, at position) {
	if l.namespaced == nil {
		l.namespaced, l.cluster = map[string][]*source{}, map[string][]*source{}
	}
	byName, namespace := l.namespaced, t.Metadata.Namespace
	if t.Kind == spec.KindClusterWorkflowTemplate {
		byName, namespace = l.cluster, ""
	}
	byName[t.Metadata.Name] = append(byName[t.Metadata.Name], newSource(&t.Spec, at.Field("spec"), namespace))
}

// find returns the object that a reference names. If there is none, it reports that and returns nil. An object without a
// namespace matches any namespace. Of several with one name, the one in the reference's own file wins.
func (l *Library) find(name string, clusterScope bool, namespace string, at position) *source {
	byName, kind := l.namespaced, spec.KindWorkflowTemplate
	if clusterScope {
		byName, kind = l.cluster, spec.KindClusterWorkflowTemplate
	}
	var found *source
	for _, s := range byName[name] {
		visible := s.namespace == namespace || s.namespace == "" || namespace == ""
		if visible && (found == nil || s.at.SameFile(at)) {
			found = s
		}
	}
	if found != nil || name == "" || lang.HasTag(name) {
		return found
	}
	at = at.Field("name")
	found, err := l.findStored(name, clusterScope)
	at.Check(err)
	if found != nil || err != nil || l.Partial {
		return found
	}
	names := slices.Collect(maps.Keys(byName))
	clusterWide := len(l.cluster[name]) > 0
	if l.Stored != nil {
		names = append(names, l.Stored.Names(clusterScope)...)
		clusterWide = clusterWide || slices.Contains(l.Stored.Names(true), name)
	}
	switch {
	case len(byName[name]) > 0:
		at.Errorf("the %s %q is not in the namespace %q", kind, name, namespace)
	case !clusterScope && clusterWide:
		at.Errorf("%q is a %s: add clusterScope: true", name, spec.KindClusterWorkflowTemplate)
	case l.Stored != nil:
		at.Errorf("there is no %s named %q%s", kind, name, at.Suggest(name, slices.Values(names)))
	default:
		at.Errorf("no %s named %q is among the files given%s", kind, name, at.Suggest(name, slices.Values(names)))
	}
	return nil
}

func (l *Library) findStored(name string, clusterScope bool) (*source, error) {
	ref := spec.WorkflowTemplateRef{Name: name, ClusterScope: clusterScope}
	if found, known := l.storedCache[ref]; known || l.Stored == nil {
		return found, nil
	}
	s, err := l.Stored.Template(clusterScope, name)
	if err != nil {
		return nil, fmt.Errorf("reading the %s %q: %w", spec.TemplateKind(clusterScope), name, err)
	}
	var found *source
	if s != nil {
		found = newSource(s, document.Nowhere(), "")
	}
	if l.storedCache == nil {
		l.storedCache = map[spec.WorkflowTemplateRef]*source{}
	}
	l.storedCache[ref] = found
	return found, nil
}
