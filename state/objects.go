package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// Object returns one object. The namespace of a ClusterWorkflowTemplate is empty.
func (r Reader) Object(kind, namespace, name string) *structs.Object {
	return get[*structs.Object](r, (&structs.Object{Kind: kind, Namespace: namespace, Name: name}).Key())
}

// Objects yields those of a kind, in all namespaces.
func (r Reader) Objects(kind string) iter.Seq[*structs.Object] {
	return scan[*structs.Object](r, kind+"\x00", "")
}

// Cron returns a CronWorkflow's status.
func (r Reader) Cron(namespace, name string) *structs.Cron {
	return get[*structs.Cron](r, structs.NameKey(namespace, name))
}

func (r Reader) ConfigMap(namespace, name string) *structs.ConfigMap {
	return get[*structs.ConfigMap](r, structs.NameKey(namespace, name))
}

func (r Reader) ConfigMaps(namespace string) iter.Seq[*structs.ConfigMap] {
	return scan[*structs.ConfigMap](r, structs.NamespaceKey(namespace), "")
}

func (r Reader) Secret(namespace, name string) *structs.Secret {
	return get[*structs.Secret](r, structs.NameKey(namespace, name))
}

func (r Reader) Token(hash string) *structs.Token {
	return get[*structs.Token](r, (&structs.Token{Hash: hash}).Key())
}
