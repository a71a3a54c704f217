package msg

import "github.com/weirflow/weir/structs"

// MoveOrder tells a node to fetch the files of a drained one. It stands until a clean-up brings the move's end.
type MoveOrder struct {
	ID   structs.Index
	From structs.NodeID
	// Claims are the folders of the claims that the receiver holds. A leftover of the same name must not replace one.
	Claims []string
}

// MoveChunkBytes is the most that one MoveReply carries.
const MoveChunkBytes = 2 << 20

// MoveRequest asks for the next chunk of a drained node's files.
type MoveRequest struct {
	// Node is the receiver when that asks a server, and the drained node when a server asks.
	Node structs.NodeID
	ID   structs.Index
	// UpTo is set by the server, from the Move.
	UpTo structs.AllocationID
	// Stream is a number that the receiver picks for each try. That begins after the Skip items which it has whole, and Offset is a position in it.
	Stream uint64
	Skip   int
	Offset int64
}

func (r *MoveRequest) NodeID() structs.NodeID { return r.Node }

// Options makes the request a Query, so that it may be sent again.
func (*MoveRequest) Options() QueryOptions { return QueryOptions{} }

// MoveReply is one chunk of the stream, with its CRC-32C. More is set unless it is the last.
type MoveReply struct {
	Data     []byte
	Checksum uint32
	More     bool
	// Lost is set, with no data, if the sender no longer has the stream at that offset. The receiver must begin another.
	Lost bool
}

// MovedEvent is a receiver's account of a copy. With neither Done nor Failure it only reports progress.
type MovedEvent struct {
	Node  structs.NodeID
	ID    structs.Index
	Bytes int64
	// Done says that all the files are in place and synced. Kept says that some are artifacts which outlast their workflows.
	Done, Kept bool
	Failure    string
	// Shortfall comes with Done, and is how many of the bytes its disk budget had no room for.
	Shortfall int64
}

func (e *MovedEvent) NodeID() structs.NodeID { return e.Node }

func (MovedEvent) event() {}

// ClaimDetail is a volume claim and where it is.
type ClaimDetail struct {
	Namespace, Name string
	// Workflow is the name of the workflow that has it among its volumeClaimTemplates, or empty for a PersistentVolumeClaim.
	Workflow string
	// CreatedAt is when that workflow or PersistentVolumeClaim was created.
	CreatedAt structs.Time
	// Node is empty until a task has mounted the claim. NodeStatus is empty if the node has been purged.
	Node       structs.NodeID
	NodeName   string
	NodeStatus structs.NodeStatus
	Draining   bool
}
