package spec

// Borrows reports whether part of the spec is written in a WorkflowTemplate or a ClusterWorkflowTemplate.
func (s *WorkflowSpec) Borrows() bool {
	for i := range s.Templates {
		if s.Effective(&s.Templates[i]).borrows() {
			return true
		}
	}
	return s.WorkflowTemplateRef != nil || hooksBorrow(s.Hooks)
}

func (t *Template) borrows() bool {
	for call := range t.Calls {
		if call.TemplateRef != nil || hooksBorrow(call.Hooks) || call.Inline != nil && call.Inline.borrows() {
			return true
		}
	}
	return false
}

func hooksBorrow(hooks map[string]Hook) bool {
	for _, hook := range hooks {
		if hook.TemplateRef != nil {
			return true
		}
	}
	return false
}
