package structs

// MoveStage says how far a drained node is with handing over its logs, artifacts and claims.
type MoveStage string

const (
	// MoveWaiting waits for the node's tasks to end, or for a receiver that is busy with another move.
	MoveWaiting MoveStage = "waiting"
	// MoveCopying has a receiver, which is fetching the files. The node is still their holder.
	MoveCopying MoveStage = "copying"
	// MoveSwitching has made the receiver the holder, and is sending the waiting tasks and clean-ups after the files.
	MoveSwitching MoveStage = "switching"
	// MoveFreeing waits for the node to remove its copies.
	MoveFreeing MoveStage = "freeing"
	MoveDone    MoveStage = "done"
	// MoveAborting has given a copy up, and is releasing the clean-ups that it held back.
	MoveAborting MoveStage = "aborting"
	// MoveImpossible has nothing to work with: there is no other node, or this one is away or too old.
	MoveImpossible MoveStage = "impossible"
	// MoveFailed has other nodes, but none of them could take the files.
	MoveFailed MoveStage = "failed"
)

// Move is the state of a drained node's move. It is part of the node's row.
type Move struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Stage MoveStage
	// Problem says what keeps the files from moving. Failure is why the last copy failed, and Tried lists the receivers that failed.
	Problem string
	Failure string
	Tried   []NodeID
	// Shortfalls has the nodes whose disk budgets lacked room for the files when the drain began, and by how many bytes.
	// Shortfall is the receiver's. It is taken from those, until the receiver reports its own with the end of the copy.
	Shortfalls map[NodeID]int64
	Shortfall  int64

	// The fields below describe one copy. ID is the plan that began it, and UpTo the newest allocation that it covers.
	ID     Index
	UpTo   AllocationID
	To     NodeID
	ToName string
	// LastCleanup is the newest clean-up that both nodes must finish before the copy starts. Ordered is the plan that starts it.
	LastCleanup uint64
	Ordered     Index
	// Freeing is the clean-up that removes the node's own copies.
	Freeing uint64
	// Bytes is how much the receiver last said it had.
	Bytes int64
}

// Active reports whether the move has a receiver that takes part in it. m may be nil.
func (m *Move) Active() bool {
	return m != nil && (m.Stage == MoveCopying || m.Stage == MoveSwitching || m.Stage == MoveAborting)
}

// Copying reports whether the move has begun a copy that is neither complete nor given up. m may be nil.
func (m *Move) Copying() bool { return m != nil && m.Stage == MoveCopying }

// MoveEnd tells one of the two nodes of a copy how that ended. Exactly one of them discards its files.
type MoveEnd struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	ID      Index
	Discard bool
}
