package validate

import "github.com/weirflow/weir/spec"

// merger gives templates the templateDefaults of one spec, each template once and only so many.
type merger struct {
	spec   *spec.WorkflowSpec
	at     place // of the spec
	bound  func(templates int) error
	merged map[*spec.Template]*spec.Template
}

func newMerger(s *spec.WorkflowSpec, at place) *merger {
	return &merger{s, at, s.DefaultsBound(), map[*spec.Template]*spec.Template{}}
}

// template takes a template that is written at a place. Beyond the bound it gets no defaults.
func (m *merger) template(t *spec.Template, at place) *template {
	effective := m.merged[t]
	if effective == nil {
		effective = t
		if err := m.bound(len(m.merged) + 1); err != nil {
			m.at.Field("templateDefaults").Check(err)
		} else {
			effective = m.spec.Effective(t)
			m.merged[t] = effective
		}
	}
	return &template{t, effective, t.Body(), at}
}
