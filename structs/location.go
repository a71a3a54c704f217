package structs

import "github.com/weirflow/weir/spec"

// Place is where an artifact's bytes are. It has exactly one of its sources, rendered and complete.
type Place struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Held *Held
	Raw  *spec.RawArtifact
	HTTP *spec.HTTPArtifact
	Git  *spec.GitArtifact
	S3   *spec.S3Artifact
}

// Held names an artifact that the node which made it keeps.
type Held struct {
	Node       NodeID
	Allocation AllocationID
	Name       string
	// Kept outlasts the clean-up of its allocation, and goes only by a Cleanup that names it.
	Kept bool
	// Workflow and Step made it. Unless it is Kept, it lasts as long as that step has the allocation.
	Workflow WorkflowID
	Step     Seq
}

// Credentials are the values of the Secrets' entries that a Place names.
type Credentials map[string]string

// CredentialKey is the key of a Secret's entry in Credentials.
func CredentialKey(ref *spec.KeyRef) string { return ref.Name + "/" + ref.Key }
