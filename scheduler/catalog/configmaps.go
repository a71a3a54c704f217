package catalog

import (
	"maps"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/apply"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (p Catalog) applyConfigMaps(configMaps []*structs.ConfigMap, createOnly bool) []structs.ObjectChange {
	var changes []structs.ObjectChange
	for _, given := range configMaps {
		old := p.Draft.ConfigMap(given.Namespace, given.Name)
		next, note := apply.ConfigMap(old, given)
		same := old != nil && maps.Equal(old.Data, next.Data) && maps.Equal(old.BinaryData, next.BinaryData) &&
			maps.Equal(old.Labels, next.Labels) && maps.Equal(old.Annotations, next.Annotations)
		change := changeOf(old != nil, same, createOnly)
		switch {
		case change == structs.ChangeCreated || change == structs.ChangeUpdated:
			p.Draft.Put(next)
			p.followLimits(next)
			p.followSettings(next)
		case !createOnly && !maps.Equal(old.Overridden, next.Overridden):
			p.Draft.Put(next) // The file has caught up with a limit that was set by hand.
		}
		changes = append(changes, structs.ObjectChange{Kind: spec.KindConfigMap, Namespace: next.Namespace, Name: next.Name, Change: change, Note: note})
	}
	return changes
}

func (p Catalog) DeleteConfigMap(e msg.DeleteConfigMapEvent) msg.Outcome {
	configMap := p.Draft.ConfigMap(e.Namespace, e.Name)
	if configMap == nil {
		return planning.Refuse(msg.CodeNotFound, "ConfigMap %s not found in namespace %s", e.Name, e.Namespace)
	}
	p.Draft.Delete(configMap)
	p.followSettings(configMap)
	return msg.Outcome{}
}

// followSettings acts on a change to a ConfigMap, if it holds the cluster's settings.
func (p Catalog) followSettings(configMap *structs.ConfigMap) {
	if configMap.IsSettings() {
		p.Workflows.ReviewAdmissions()
	}
}
