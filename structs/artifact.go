package structs

import (
	"cmp"
	"path"
)

// Packing is how an artifact's bytes are stored.
type Packing uint8

// The packings.
const (
	// PackingUnstated packs as PackingTar, and unpacks only what turns out to be a gzipped tarball.
	PackingUnstated Packing = iota
	PackingTar
	PackingZip
	PackingNone
)

// Artifact is a reference to a file or a folder. Passing it on copies no bytes.
type Artifact struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Name string
	Place
	Packing Packing
	// SubPath, if set, is the clean path of the part that is meant, in a folder that is not packed.
	SubPath string
	// These are known of what a task has saved. Bytes and SHA256, in hex, are of the stored form, and are checked on loading.
	Folder bool
	Bytes  int64
	SHA256 string
	// Key is what Argo would call it in the default store. GlobalName is the name under which it is also the workflow's.
	Key        string
	GlobalName string
	Deleted    bool
	// Optional is set on an input or an order that may be missing.
	Optional bool
	// Origin is the step of this workflow that saved it, or had it from a cache, as OriginName. Running that again replaces it.
	Origin     Seq
	OriginName string
}

// LogArtifact is Argo's name for a task's archived log.
const LogArtifact = "main-logs"

// FindArtifact returns the artifact with the given name, or nil.
func FindArtifact(artifacts []Artifact, name string) *Artifact {
	for i := range artifacts {
		if artifacts[i].Name == name {
			return &artifacts[i]
		}
	}
	return nil
}

// IsTree reports whether the artifact is a folder that is not packed, whose parts can be named.
func (a *Artifact) IsTree() bool { return a.Folder && a.Packing == PackingNone }

// Weight is roughly the artifact's size in a row.
func (a *Artifact) Weight() int {
	const fixed = 256
	if a.Raw != nil {
		return fixed + len(a.Raw.Data)
	}
	if a.HTTP != nil {
		return fixed + len(a.HTTP.URL)
	}
	return fixed + len(a.Key)
}

// ArtifactInput orders an artifact to be put at an absolute Path before the task starts.
type ArtifactInput struct {
	Name, Path string
	// Parts is one artifact with no Below, or else those that make up a folder, as the keys under a prefix do.
	Parts []ArtifactPart
	// Optional leaves the path empty if the source says that there is no such artifact.
	Optional    bool
	Mode        *int32
	RecurseMode bool
	Credentials Credentials
}

// ArtifactPart is an artifact, and the clean path below an input's at which it goes.
type ArtifactPart struct {
	Artifact
	Below string
}

// ArtifactOutput orders what the task leaves at Path, which may be relative to its working directory, to be saved. The Place is Held, S3 or HTTP.
type ArtifactOutput struct {
	Artifact
	Path  string
	Level *int32
	// Collect is for the servers, which order the deletion.
	Collect     Collection
	Credentials Credentials
}

// SavedArtifact is what became of an ArtifactOutput. Missing means that there was nothing at its path; Problem is any other failure.
type SavedArtifact struct {
	Artifact
	Missing bool
	Problem string
}

// ArtifactOrder is an artifact to be read or deleted, with what that takes.
type ArtifactOrder struct {
	Artifact
	Credentials Credentials
}

// File is the name to save the artifact under: the last part of its key.
func (a *Artifact) File() string {
	key := a.Key
	if a.S3 != nil {
		key = a.S3.Key
	}
	return path.Base(cmp.Or(key, a.Name))
}

// KeyedArtifact is what was last saved under a key in a namespace that has no artifact repository.
// Like an object in a bucket, it outlives its workflow.
type KeyedArtifact struct {
	Namespace string
	Artifact  Artifact
}

// ArtifactKey is the key of a KeyedArtifact, and the prefix of those whose keys begin with key.
func ArtifactKey(namespace, key string) string { return NamespaceKey(namespace) + key }

func (*KeyedArtifact) Table() Table { return TableKeyedArtifacts }

func (k *KeyedArtifact) Key() string { return ArtifactKey(k.Namespace, k.Artifact.Key) + "\x00" }
