package msg

import (
	"cmp"

	"github.com/weirflow/weir/structs"
)

// Namespace is where a write's request ID is kept: in the namespace that its event changes, or else in AllNamespaces.
// It does not come from the request's own namespace, in which the sender may have no rights.
func (w Write) Namespace() string {
	if event, ok := w.Event.(Namespaced); ok {
		return cmp.Or(event.InNamespace(), structs.AllNamespaces)
	}
	return structs.AllNamespaces
}

// The events about a workflow are Namespaced through their WorkflowRef, and the others here.

func (e SubmitEvent) InNamespace() string          { return e.Namespace }
func (e DeleteConfigMapEvent) InNamespace() string { return e.Namespace }
func (e DeleteSecretEvent) InNamespace() string    { return e.Namespace }
func (e DeleteObjectEvent) InNamespace() string    { return e.Namespace }
func (e DeleteKeyEvent) InNamespace() string       { return e.Namespace }
func (e SuspendCronEvent) InNamespace() string     { return e.Namespace }
func (e LimitEvent) InNamespace() string           { return lockNamespace(e.Namespace, e.Lock) }
func (e DeleteLockEvent) InNamespace() string      { return lockNamespace(e.Namespace, e.Lock) }

// InNamespace returns the namespace of the first object.
func (e ApplyEvent) InNamespace() string {
	switch {
	case len(e.ConfigMaps) > 0:
		return e.ConfigMaps[0].Namespace
	case len(e.Secrets) > 0:
		return e.Secrets[0].Namespace
	case len(e.Objects) > 0:
		return e.Objects[0].Namespace
	}
	return ""
}

// lockNamespace returns the first part of a lock's full name, or for a shorter name the given namespace.
func lockNamespace(given, lock string) string {
	if namespace, kind, _ := structs.SplitLockName(lock); kind.Valid() {
		return namespace
	}
	return given
}
