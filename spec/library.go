package spec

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
