package validate

import (
	"maps"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// Library holds the stored templates that references may name. The zero value is empty.
type Library struct {
	// Partial is set when there may be more of them elsewhere, so that an unknown name is no fault.
	Partial bool

	namespaced, cluster map[string][]*source
}

// Add takes a WorkflowTemplate or a ClusterWorkflowTemplate.
func (l *Library) Add(t *spec.Workflow, at place) {
	if l.namespaced == nil {
		l.namespaced, l.cluster = map[string][]*source{}, map[string][]*source{}
	}
	shelf, namespace := l.namespaced, t.Metadata.Namespace
	if t.Kind == spec.KindClusterWorkflowTemplate {
		shelf, namespace = l.cluster, ""
	}
	shelf[t.Metadata.Name] = append(shelf[t.Metadata.Name], newSource(&t.Spec, at.Field("spec"), namespace))
}

// find returns the object that the reference at names, or nil. An object without a namespace
// may end up in any. Of several with one name, that in the reference's own file is preferred.
func (l *Library) find(name string, clusterScope bool, namespace string, at place) *source {
	shelf, kind := l.namespaced, spec.KindWorkflowTemplate
	if clusterScope {
		shelf, kind = l.cluster, spec.KindClusterWorkflowTemplate
	}
	var found *source
	for _, s := range shelf[name] {
		visible := s.namespace == namespace || s.namespace == "" || namespace == ""
		if visible && (found == nil || s.at.SameFile(at)) {
			found = s
		}
	}
	switch {
	case found != nil || l.Partial || name == "" || lang.HasTag(name):
	case len(shelf[name]) > 0:
		at.Field("name").Errorf("the %s %q is not in the namespace %q", kind, name, namespace)
	case !clusterScope && len(l.cluster[name]) > 0:
		at.Field("name").Errorf("%q is a %s: add clusterScope: true", name, spec.KindClusterWorkflowTemplate)
	default:
		at.Field("name").Errorf("no %s named %q is among the files given%s", kind, name, at.Suggest(name, maps.Keys(shelf)))
	}
	return found
}

// source is a spec, as something to take templates from.
type source struct {
	spec      *spec.WorkflowSpec
	at        place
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
	src := &source{spec: s, at: at, namespace: namespace, byName: make(map[string]*template, len(s.Templates))}
	for i := range s.Templates {
		t := src.template(&s.Templates[i], at.Field("templates").Index(i))
		src.templates = append(src.templates, t)
		if src.byName[t.Name] == nil {
			src.byName[t.Name] = t
		}
	}
	return src
}

func (s *source) template(t *spec.Template, at place) *template {
	return &template{t, s.spec.Effective(t), t.Body(), at}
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
