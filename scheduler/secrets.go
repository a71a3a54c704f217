package scheduler

import (
	"maps"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (p *pass) applySecrets(secrets []*structs.Secret, createOnly bool) []structs.ObjectChange {
	var changes []structs.ObjectChange
	for _, next := range secrets {
		old := p.draft.Secret(next.Namespace, next.Name)
		same := old != nil && old.Type == next.Type && maps.Equal(old.Data, next.Data) &&
			maps.Equal(old.Labels, next.Labels) && maps.Equal(old.Annotations, next.Annotations)
		change := changeOf(old != nil, same, createOnly)
		if change == structs.ChangeCreated || change == structs.ChangeUpdated {
			p.draft.Put(next.Replacing(old, p.draft.Index()))
		}
		changes = append(changes, structs.ObjectChange{Kind: spec.KindSecret, Namespace: next.Namespace, Name: next.Name, Change: change})
	}
	return changes
}

func (p *pass) deleteSecret(namespace, name string) msg.Outcome {
	secret := p.draft.Secret(namespace, name)
	if secret == nil {
		return refuse(msg.CodeNotFound, "Secret %s not found in namespace %s", name, namespace)
	}
	p.draft.Delete(secret)
	return msg.Outcome{}
}
