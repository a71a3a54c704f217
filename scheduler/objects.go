package scheduler

import (
	"bytes"
	"maps"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func (p *pass) applyObjects(objects []*structs.Object, createOnly bool) []structs.ObjectChange {
	var changes []structs.ObjectChange
	for _, given := range objects {
		old := p.draft.Object(given.Kind, given.Namespace, given.Name)
		same := old != nil && bytes.Equal(old.JSON, given.JSON) && maps.Equal(old.Labels, given.Labels) && maps.Equal(old.Annotations, given.Annotations)
		change, next := changeOf(old != nil, same, createOnly), *given
		switch change {
		case structs.ChangeCreated:
			next.UID, next.CreatedAt = p.newUID(), p.now
			p.putObject(&next)
		case structs.ChangeUpdated:
			next.UID, next.CreatedAt = old.UID, old.CreatedAt
			p.putObject(&next)
		}
		changes = append(changes, structs.ObjectChange{Kind: next.Kind, Namespace: next.Namespace, Name: next.Name, Change: change})
	}
	return changes
}

func (p *pass) putObject(object *structs.Object) {
	if object.Kind == spec.KindCronWorkflow {
		p.reschedule(object)
	}
	p.draft.Put(object)
}

func (p *pass) deleteObject(ref structs.ObjectRef) structs.Outcome {
	object := p.draft.Object(ref.Kind, ref.Namespace, ref.Name)
	if object == nil {
		return structs.Outcome{Err: ref.NotFound()}
	}
	p.draft.Delete(object)
	if ref.Kind == spec.KindCronWorkflow {
		p.dropCron(p.draft.Cron(ref.Namespace, ref.Name))
	}
	return structs.Outcome{}
}
