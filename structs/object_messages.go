package structs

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
	Object *Object
	Cron   *Cron
	Active []string
}

// StepArtifactRequest asks for part of an artifact that a step has saved, or with Input was given.
type StepArtifactRequest struct {
	WorkflowRef
	// ArgoID, if set, names the step instead of Step.
	Step     Seq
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
	Step     Seq
	Artifact Artifact
	Part     ArtifactReply
}
