package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// ArtifactChunkBytes is the most that one read of an artifact returns.
const ArtifactChunkBytes = 1 << 20

// ArtifactRequest asks for part of an artifact's stored form. That of a folder which is not packed is a plain tarball.
type ArtifactRequest struct {
	structs.ArtifactOrder
	Offset int64
	// For is the live allocation of the asking node that has the artifact as an input. Only a node's request has one.
	For  structs.AllocationID
	Node structs.NodeID
}

// Options implements Query.
func (*ArtifactRequest) Options() QueryOptions { return QueryOptions{} }

// ArtifactReply is at most ArtifactChunkBytes of an artifact. More is set unless they are its last.
type ArtifactReply struct {
	Data []byte
	More bool
}

// ArtifactPatience is how long a node waits for one that holds an input and does not answer, unless that is lost or purged.
const ArtifactPatience = 5 * time.Minute
