package validate

import (
	"maps"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest/internal/document"
)

// defaultsMerger merges one spec's templateDefaults into templates. It merges each template once, and bounds their number.
type defaultsMerger struct {
	spec       *spec.WorkflowSpec
	at         position // of the spec
	checkCount func(templates int) error
	merged     map[*spec.Template]*spec.Template
}

func newDefaultsMerger(s *spec.WorkflowSpec, at position) *defaultsMerger {
	return &defaultsMerger{s, at, s.DefaultsBound(), map[*spec.Template]*spec.Template{}}
}

// apply pairs a template with its merged form. A template beyond the bound gets no defaults.
func (m *defaultsMerger) apply(t *spec.Template, at position) *template {
	effective := m.merged[t]
	if effective == nil {
		effective = t
		if err := m.checkCount(len(m.merged) + 1); err != nil {
			m.at.Field("templateDefaults").Check(err)
		} else {
			effective = m.spec.Effective(t)
			m.merged[t] = effective
		}
	}
	return &template{t, effective, t.Body(), at}
}

// source is a spec with an index of its templates: a workflow's own, or one that a reference names.
type source struct {
	spec      *spec.WorkflowSpec
	at        position
	defaults  *defaultsMerger
	namespace string
	templates []*template
	byName    map[string]*template
}

// template is a template as it is written, with its position.
type template struct {
	*spec.Template
	effective *spec.Template // with templateDefaults merged in
	body      spec.Body
	at        position
}

func newSource(s *spec.WorkflowSpec, at position, namespace string) *source {
	src := &source{spec: s, at: at, defaults: newDefaultsMerger(s, at), namespace: namespace, byName: make(map[string]*template, len(s.Templates))}
	for i := range s.Templates {
		t := src.defaults.apply(&s.Templates[i], at.Field("templates").Index(i))
		src.templates = append(src.templates, t)
		if src.byName[t.Name] == nil {
			src.byName[t.Name] = t
		}
	}
	return src
}

// withDefaults returns the source as it is once it has been merged into another spec: its templates get that spec's
// templateDefaults, and that spec's other templates can be found by name.
func (s *source) withDefaults(defaults *defaultsMerger) *source {
	merged := &source{spec: defaults.spec, at: s.at, defaults: defaults, namespace: s.namespace, byName: map[string]*template{}}
	for i := range merged.spec.Templates {
		if t := &merged.spec.Templates[i]; s.byName[t.Name] == nil && merged.byName[t.Name] == nil {
			merged.byName[t.Name] = defaults.apply(t, document.Nowhere())
		}
	}
	for _, t := range s.templates {
		again := defaults.apply(t.Template, t.at)
		merged.templates = append(merged.templates, again)
		if s.byName[t.Name] == t {
			merged.byName[t.Name] = again
		}
	}
	return merged
}

// find returns the template with the given name, or reports that there is none. s is nil if the spec is unknown.
func (s *source) find(name string, at position) *template {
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
