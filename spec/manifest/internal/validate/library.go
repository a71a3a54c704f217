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
	// Partial is set when there may be more of them elsewhere, so that an unknown name is no fault.
	Partial bool
	// Stored, if set, has those that are in no file.
	Stored spec.Library
	// Defaults, if set, lie beneath every workflow.
	Defaults *spec.WorkflowSpec

	namespaced, cluster map[string][]*source
	read                map[spec.WorkflowTemplateRef]*source // from Stored; nil if absent
}

// Add takes a WorkflowTemplate or a ClusterWorkflowTemplate.
func (l *Library) Add(t *spec.Workflow, at place) {
	if l.namespaced == nil {
		l.namespaced, l.cluster = map[string][]*source{}, map[string][]*source{}
	}
	byName, namespace := l.namespaced, t.Metadata.Namespace
	if t.Kind == spec.KindClusterWorkflowTemplate {
		byName, namespace = l.cluster, ""
	}
	byName[t.Metadata.Name] = append(byName[t.Metadata.Name], newSource(&t.Spec, at.Field("spec"), namespace))
}

// find returns the object that the reference at names, or nil. An object without a namespace
// may end up in any. Of several with one name, that in the reference's own file is preferred.
func (l *Library) find(name string, clusterScope bool, namespace string, at place) *source {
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
	found, err := l.stored(name, clusterScope)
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

func (l *Library) stored(name string, clusterScope bool) (*source, error) {
	ref := spec.WorkflowTemplateRef{Name: name, ClusterScope: clusterScope}
	if found, known := l.read[ref]; known || l.Stored == nil {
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
	if l.read == nil {
		l.read = map[spec.WorkflowTemplateRef]*source{}
	}
	l.read[ref] = found
	return found, nil
}

// source is a spec, as something to take templates from.
type source struct {
	spec      *spec.WorkflowSpec
	at        place
	defaults  *merger
	namespace string
	templates []*template
	byName    map[string]*template
}

// template is a template with its place.
type template struct {
	*spec.Template // as written
	effective      *spec.Template
	body           spec.Body
	at             place
}

func newSource(s *spec.WorkflowSpec, at place, namespace string) *source {
	src := &source{spec: s, at: at, defaults: newMerger(s, at), namespace: namespace, byName: make(map[string]*template, len(s.Templates))}
	for i := range s.Templates {
		t := src.defaults.template(&s.Templates[i], at.Field("templates").Index(i))
		src.templates = append(src.templates, t)
		if src.byName[t.Name] == nil {
			src.byName[t.Name] = t
		}
	}
	return src
}

// within returns the source with the defaults of a spec that it is merged into. Names also lead to that spec's further templates.
func (s *source) within(defaults *merger) *source {
	wider := &source{spec: defaults.spec, at: s.at, defaults: defaults, namespace: s.namespace, byName: map[string]*template{}}
	for i := range wider.spec.Templates {
		if t := &wider.spec.Templates[i]; s.byName[t.Name] == nil && wider.byName[t.Name] == nil {
			wider.byName[t.Name] = defaults.template(t, document.Nowhere())
		}
	}
	for _, t := range s.templates {
		again := defaults.template(t.Template, t.at)
		wider.templates = append(wider.templates, again)
		if s.byName[t.Name] == t {
			wider.byName[t.Name] = again
		}
	}
	return wider
}

// find returns the template of that name, or nil. s is nil when the spec itself is unknown.
func (s *source) find(name string, at place) *template {
	if s == nil || name == "" || lang.HasTag(name) {
		return nil
	}
	t := s.byName[name]
	// A template whose name could not be read may be the one that is meant.
	if t == nil && s.byName[""] == nil && (len(s.templates) > 0 || !s.at.Field("templates").Damaged()) {
		at.Errorf("there is no template named %q%s", name, at.Suggest(name, maps.Keys(s.byName)))
	}
	return t
}
