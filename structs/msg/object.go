package msg

import (
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// ConfigMapRequest asks for a ConfigMap. Of a cache it asks for the keys above After.
type ConfigMapRequest struct {
	NameRequest
	After string
}

// ConfigMapReply has no ConfigMap if there is none of that name.
type ConfigMapReply struct {
	ConfigMap *ConfigMapDetail
	QueryMeta
}

// ConfigMapDetail is a ConfigMap. If it has a Cache, its Data is one page of the entries, and Next is the After of the next, if any.
type ConfigMapDetail struct {
	structs.ConfigMap
	Cache *structs.Cache
	Next  string
}

type DeleteConfigMapEvent struct{ Namespace, Name string }

func (DeleteConfigMapEvent) event() {}

// SecretReply has no Secret if there is none of that name.
type SecretReply struct {
	Secret *structs.SecretOutline
	QueryMeta
}

type DeleteSecretEvent struct{ Namespace, Name string }

func (DeleteSecretEvent) event() {}

// ObjectRef names an object. The namespace of a ClusterWorkflowTemplate is empty.
type ObjectRef struct{ Kind, Namespace, Name string }

// RefOf names an object. It drops the namespace of a ClusterWorkflowTemplate, which has none.
func RefOf(kind, namespace, name string) ObjectRef {
	if kind == spec.KindClusterWorkflowTemplate {
		namespace = ""
	}
	return ObjectRef{Kind: kind, Namespace: namespace, Name: name}
}

// NotFound returns the refusal of a request about an object that does not exist.
func (r ObjectRef) NotFound() *Error {
	if r.Namespace == "" {
		return Errorf(CodeNotFound, "%s %.300s not found", r.Kind, r.Name)
	}
	return Errorf(CodeNotFound, "%s %.300s not found in namespace %s", r.Kind, r.Name, r.Namespace)
}

// ObjectsRequest asks for a page of the objects of a kind, or with a Name for just that one.
type ObjectsRequest struct {
	ListRequest
	Kind, Name string
}

// ObjectDetail holds an object. For a CronWorkflow it adds the schedule's state and the names of its unfinished workflows.
type ObjectDetail struct {
	Object *structs.Object
	Cron   *structs.Cron
	Active []string
}

// KindRequest asks for an action on an object of a kind.
type KindRequest struct {
	ObjectRequest
	Kind string
}

// DeleteObjectEvent removes an object. Removing a CronWorkflow also removes the workflows that it keeps track of.
type DeleteObjectEvent struct{ ObjectRef }

func (DeleteObjectEvent) event() {}

type SuspendCronRequest struct {
	ObjectRequest
	Suspend bool
}

type SuspendCronEvent struct {
	Namespace, Name string
	Suspend         bool
}

func (SuspendCronEvent) event() {}
