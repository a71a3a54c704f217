package structs

// KeyedArtifact is what was last saved under a key in a namespace that has no artifact repository.
// Like an object in a bucket, it outlives its workflow.
type KeyedArtifact struct {
	Namespace string
	Artifact  Artifact
}

// ArtifactKey is the key of a KeyedArtifact, and the prefix of those whose keys begin with key.
func ArtifactKey(namespace, key string) string { return NamespaceKey(namespace) + key }

func (*KeyedArtifact) Table() Table  { return TableKeyedArtifacts }
func (k *KeyedArtifact) Key() string { return ArtifactKey(k.Namespace, k.Artifact.Key) + "\x00" }
