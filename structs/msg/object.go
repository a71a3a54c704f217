package msg

import "github.com/weirflow/weir/structs"

// ObjectsRequest asks for a page of the objects of a kind, or with a Name for just that one.
type ObjectsRequest struct {
	ListRequest
	Kind, Name string
}

// KindRequest asks for an action on an object of a kind.
type KindRequest struct {
	ObjectRequest
	Kind string
}

// SuspendCronRequest suspends or resumes a CronWorkflow.
type SuspendCronRequest struct {
	ObjectRequest
	Suspend bool
}

// ObjectDetail is an object. A CronWorkflow's has how far that has come, and the names of its unfinished workflows.
type ObjectDetail struct {
	Object *structs.Object
	Cron   *structs.Cron
	Active []string
}

// StepArtifactRequest asks for part of an artifact that a step has saved, or with Input was given.
type StepArtifactRequest struct {
	structs.WorkflowRef
	// ArgoID, if set, names the step instead of Step.
	Step     structs.Seq
	ArgoID   string
	Artifact string
	Input    bool
	// SHA256, if set, must be the artifact's, so that the parts of one download are of one artifact.
	SHA256 string
	Offset int64
	QueryOptions
}

// StepArtifactReply is a part, and the artifact that it is of.
type StepArtifactReply struct {
	Step     structs.Seq
	Artifact structs.Artifact
	Part     ArtifactReply
}

// ObjectRef names an object. The namespace of a ClusterWorkflowTemplate is empty.
type ObjectRef struct{ Kind, Namespace, Name string }

// DeleteObjectEvent removes an object, and with a CronWorkflow the workflows that it keeps track of.
type DeleteObjectEvent struct{ ObjectRef }

// SuspendCronEvent sets a CronWorkflow's suspend.
type SuspendCronEvent struct {
	Namespace, Name string
	Suspend         bool
}

func (DeleteObjectEvent) event() {}

func (SuspendCronEvent) event() {}

// NotFound is the refusal of a request about the object, which does not exist.
func (r ObjectRef) NotFound() *Error {
	if r.Namespace == "" {
		return Errorf(CodeNotFound, "%s %.300s not found", r.Kind, r.Name)
	}
	return Errorf(CodeNotFound, "%s %.300s not found in namespace %s", r.Kind, r.Name, r.Namespace)
}
