package oracle

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (o *Oracle) objectApplied(object *structs.Object) {
	switch object.Kind {
	case spec.KindWorkflowTemplate, spec.KindClusterWorkflowTemplate:
		o.stored[object.Namespace] = compile(specOf[spec.WorkflowSpec](object))
	case spec.KindCronWorkflow:
		o.cronApplied(object)
	}
}

func (o *Oracle) objectDeleted(ref msg.ObjectRef) {
	switch ref.Kind {
	case spec.KindWorkflowTemplate, spec.KindClusterWorkflowTemplate:
		delete(o.stored, ref.Namespace)
	case spec.KindCronWorkflow:
		o.cronDeleted(o.cron(ref.Namespace, ref.Name))
	case spec.KindPersistentVolumeClaim:
		delete(o.claims, structs.ClaimName{Namespace: ref.Namespace, Name: ref.Name})
	}
}
