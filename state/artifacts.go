package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// Claim returns the row that binds a volume claim to a node, or nil if no task has mounted it yet.
func (r Reader) Claim(name structs.ClaimName) *structs.Claim {
	return get[*structs.Claim](r, (&structs.Claim{ClaimName: name}).Key())
}

// KeyedArtifact returns what was last saved under a clean key.
func (r Reader) KeyedArtifact(namespace, key string) *structs.KeyedArtifact {
	return get[*structs.KeyedArtifact](r, structs.ArtifactKey(namespace, key)+"\x00")
}

// ArtifactsBelow yields what was saved under the keys that begin with a clean key and a slash.
func (r Reader) ArtifactsBelow(namespace, key string) iter.Seq[*structs.KeyedArtifact] {
	return scan[*structs.KeyedArtifact](r, structs.ArtifactKey(namespace, key+"/"), "")
}
