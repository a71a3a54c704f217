package msg

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// ArtifactChunkBytes is the most that one read of an artifact returns.
const ArtifactChunkBytes = 1 << 20

// ArtifactRequest asks for one chunk of an artifact's stored form. A folder that is not packed comes as a plain tarball.
type ArtifactRequest struct {
	structs.ArtifactOrder
	Offset int64
	// When a node asks a server, Node is that node, and For its live allocation that has the artifact as an input.
	// When a server asks, Node is the node that should read the artifact.
	For  structs.AllocationID
	Node structs.NodeID
}

// Options makes the request a Query, so that it may be sent again.
func (*ArtifactRequest) Options() QueryOptions { return QueryOptions{} }

// ArtifactReply is at most ArtifactChunkBytes of an artifact. More is set unless they are its last.
type ArtifactReply struct {
	Data []byte
	More bool
}

// ArtifactTimeout is how long a node waits for a store, or for the node that holds an input, when that does not answer.
// The wait ends early if the other node is lost or purged.
const ArtifactTimeout = 5 * time.Minute

// KeyDetail is an artifact that a node keeps under a key. NodeName is empty if the node has been purged.
type KeyDetail struct {
	Namespace, Key string
	Bytes          int64
	Node           structs.NodeID
	NodeName       string
}

// DeleteKeyEvent deletes such an artifact.
type DeleteKeyEvent struct{ Namespace, Key string }

func (DeleteKeyEvent) event() {}
