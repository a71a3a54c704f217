package catalog

import (
	"maps"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (p Catalog) applySecrets(secrets []*structs.Secret, createOnly bool) []structs.ObjectChange {
	var changes []structs.ObjectChange
	for _, next := range secrets {
		old := p.Draft.Secret(next.Namespace, next.Name)
		same := old != nil && old.Type == next.Type && maps.Equal(old.Data, next.Data) &&
			maps.Equal(old.Labels, next.Labels) && maps.Equal(old.Annotations, next.Annotations)
		change := changeOf(old != nil, same, createOnly)
		if change == structs.ChangeCreated || change == structs.ChangeUpdated {
			p.Draft.Put(next.Replacing(old, p.Draft.Index()))
		}
		changes = append(changes, structs.ObjectChange{Kind: spec.KindSecret, Namespace: next.Namespace, Name: next.Name, Change: change})
	}
	return changes
}

func (p Catalog) DeleteSecret(e msg.DeleteSecretEvent) msg.Outcome {
	secret := p.Draft.Secret(e.Namespace, e.Name)
	if secret == nil {
		return planning.Refuse(msg.CodeNotFound, "Secret %s not found in namespace %s", e.Name, e.Namespace)
	}
	p.Draft.Delete(secret)
	return msg.Outcome{}
}
