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

// Library holds the WorkflowTemplates of one namespace, and the ClusterWorkflowTemplates.
type Library interface {
	// Template returns an object's spec, which the caller must not change, or nil if there is no such object.
	Template(cluster bool, name string) (*WorkflowSpec, error)
	Names(cluster bool) []string
}

// TemplateKind returns the kind of object that a reference with this clusterScope names.
func TemplateKind(cluster bool) string {
	if cluster {
		return KindClusterWorkflowTemplate
	}
	return KindWorkflowTemplate
}
