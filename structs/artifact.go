package structs

import (
	"cmp"
	"path"

	"github.com/weirflow/weir/spec"
)

// Packing is the format in which an artifact's bytes are stored, which is called its stored form.
type Packing uint8

// The packings. The last three are the choices of `archive` in a spec.
const (
	// PackingUnstated packs as PackingTar, and unpacks only what turns out to be a gzipped tarball.
	PackingUnstated Packing = iota
	PackingTar
	PackingZip
	// PackingNone stores a file as it is, and a folder as a plain tarball, or in a repository as one object for each file.
	PackingNone
)

// Artifact is a reference to a file or a folder. Passing it on copies no bytes.
type Artifact struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Name string
	Location
	Packing Packing
	// SubPath, if set, is the clean path of the one part of an unpacked folder that this reference stands for.
	SubPath string
	// These three are set once a task has saved it. Bytes and SHA256 (in hex) describe the stored form, and a load checks them.
	Folder bool
	Bytes  int64
	SHA256 string
	// Key is its key in the default repository, or the one that it would have. GlobalName also makes it an output of the workflow.
	Key        string
	GlobalName string
	Deleted    bool
	// Optional is set on an input or an output that may be missing.
	Optional bool
	// Origin is the step of this workflow that saved it or had it from a cache, and OriginName is that step's name for it.
	Origin     Seq
	OriginName string
	// RawHash, which only a step's input may have, names the LargeValue with the data of Raw. WithRawData puts that back.
	RawHash string `json:",omitempty"`
}

// WithRawData returns the artifact with its raw data in place. text returns a value's text.
func (a Artifact) WithRawData(text func(Value) string) Artifact {
	if a.RawHash != "" {
		a.Raw, a.RawHash = &spec.RawArtifact{Data: text(Value{Hash: a.RawHash})}, ""
	}
	return a
}

// LogArtifact is Argo's name for a task's archived log.
const LogArtifact = "main-logs"

func FindArtifact(artifacts []Artifact, name string) *Artifact {
	for i := range artifacts {
		if artifacts[i].Name == name {
			return &artifacts[i]
		}
	}
	return nil
}

// IsTree reports whether the artifact is a folder that is not packed, so that a subPath can pick a part of it.
func (a *Artifact) IsTree() bool { return a.Folder && a.Packing == PackingNone }

// File is the name for a download of the artifact: the last part of its key.
func (a *Artifact) File() string { return path.Base(cmp.Or(a.Address().Key, a.Key, a.Name)) }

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

func ArtifactsWeight(artifacts []Artifact) (n int) {
	for i := range artifacts {
		n += artifacts[i].Weight()
	}
	return n
}

// ArtifactInput tells a node to put an artifact at an absolute Path before the task starts.
type ArtifactInput struct {
	Name, Path string
	// Parts is one artifact with no Below, or else several that make up a folder, as the keys under a prefix do.
	Parts []ArtifactPart
	// Optional leaves the path empty if the store says that there is no such artifact.
	Optional    bool
	Mode        *int32
	RecurseMode bool
	Credentials Credentials
}

// ArtifactPart is an artifact, and where it goes: Below is a clean path under the input's Path.
type ArtifactPart struct {
	Artifact
	Below string
}

// ArtifactOutput tells a node to save what the task leaves at Path, which may be relative to the task's working directory.
type ArtifactOutput struct {
	Artifact
	Path string
	// Level is gzip's compression level.
	Level *int32
	// Collect is read only by the servers, which order the deletion.
	Collect     Collection
	Credentials Credentials
}

// SavedArtifact is what became of an ArtifactOutput. Missing means that there was nothing at its path; Problem is any other failure.
type SavedArtifact struct {
	Artifact
	Missing bool
	Problem string
}

// ArtifactOrder is an artifact for a node to read or delete, with the credentials that its store needs.
type ArtifactOrder struct {
	Artifact
	Credentials Credentials
}

// KeyedArtifact is the artifact that was last saved under a key in a namespace that has no artifact repository.
// Like an object in a bucket, it outlives its workflow.
type KeyedArtifact struct {
	Namespace string
	Artifact  Artifact
	// OrphanedAt is when a sweep first found that the node which holds it has been purged.
	OrphanedAt Time `codec:",omitempty"`
}

// ArtifactKey is the prefix of the rows of all KeyedArtifacts whose keys begin with key.
func ArtifactKey(namespace, key string) string { return NamespaceKey(namespace) + key }

func (*KeyedArtifact) Table() Table  { return TableKeyedArtifacts }
func (k *KeyedArtifact) Key() string { return ArtifactKey(k.Namespace, k.Artifact.Key) + "\x00" }
