package spec

// Artifact is a named file or folder.
type Artifact struct {
	Name           string      `json:"name,omitempty"`
	Path           string      `json:"path,omitempty"`
	From           string      `json:"from,omitempty"`
	FromExpression string      `json:"fromExpression,omitempty"`
	SubPath        string      `json:"subPath,omitempty"`
	Optional       bool        `json:"optional,omitempty"`
	Mode           *int32      `json:"mode,omitempty"`
	RecurseMode    bool        `json:"recurseMode,omitempty"`
	Archive        *Archive    `json:"archive,omitempty"`
	GlobalName     string      `json:"globalName,omitempty"`
	ArtifactGC     *ArtifactGC `json:"artifactGC,omitempty"`
	Deleted        bool        `json:"deleted,omitempty"`
	ArtifactLocation
}

// Archive says how an artifact is packed.
type Archive struct {
	Tar  *TarArchive `json:"tar,omitempty"`
	Zip  *Empty      `json:"zip,omitempty"`
	None *Empty      `json:"none,omitempty"`
}

// TarArchive is a gzipped tarball.
type TarArchive struct {
	CompressionLevel *int32 `json:"compressionLevel,omitempty"`
}

// ArtifactGC says when a stored artifact is deleted.
type ArtifactGC struct {
	Strategy           ArtifactGCStrategy `json:"strategy,omitempty"`
	PodMetadata        PodMetadata        `json:"podMetadata,omitzero"`
	ServiceAccountName string             `json:"serviceAccountName,omitempty"`
}

// ArtifactGCStrategy is OnWorkflowCompletion, OnWorkflowDeletion or, by default, Never.
type ArtifactGCStrategy string

// WorkflowArtifactGC is the default for all of a workflow's artifacts.
type WorkflowArtifactGC struct {
	ArtifactGC
	ForceFinalizerRemoval bool   `json:"forceFinalizerRemoval,omitempty"`
	PodSpecPatch          string `json:"podSpecPatch,omitempty"`
}

// ArtifactRepositoryRef names the ConfigMap entry that describes the default store.
type ArtifactRepositoryRef struct {
	ConfigMap string `json:"configMap,omitempty"`
	Key       string `json:"key,omitempty"`
}
