package view

import (
	"cmp"
	"encoding/json"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// setTemplate names a node's template as its call does. boundary is nil if the workflow itself calls it.
func setTemplate(n *api.NodeStatus, header *structs.Workflow, s, boundary *structs.Step) {
	var scope string
	if boundary != nil {
		scope = program.Scope(boundary.Template)
	}
	n.TemplateScope = cmp.Or(scope, "local/"+header.Name)
	if ref := program.TemplateRef(s.Template); s.ByRef && ref != nil {
		n.TemplateRef = &api.TemplateRef{Name: ref.Name, Template: ref.Template, ClusterScope: ref.ClusterScope}
	} else {
		n.TemplateName = program.TemplateName(s.Template)
	}
}

// stored is Argo's storedTemplates and storedWorkflowTemplateSpec.
func stored(compiled *program.Program) (templates map[string]json.RawMessage, whole json.RawMessage) {
	borrowed, merged := compiled.Stored()
	if len(borrowed) > 0 {
		templates = make(map[string]json.RawMessage, len(borrowed))
	}
	for key, template := range borrowed {
		templates[key] = asJSON(template)
	}
	return templates, asJSON(merged)
}
