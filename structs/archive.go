package structs

import "time"

// Retention says how long finished workflows are kept. When any bound is reached, the oldest workflow goes first.
type Retention struct {
	// Age is when a finished workflow with no ttlStrategy moves to the archive. Count is how many stay outside it.
	Age   time.Duration
	Count int
	// These bound the archive. ArchiveAge counts from the move into it, and ArchiveBytes is the compressed size.
	ArchiveAge   time.Duration
	ArchiveCount int
	ArchiveBytes int
}

// DefaultRetention is the retention of a server that is given none.
func DefaultRetention() Retention {
	const day = 24 * time.Hour
	return Retention{Age: 7 * day, Count: 5000, ArchiveAge: 30 * day, ArchiveCount: 20_000, ArchiveBytes: 256 << 20}
}

// ArchiveOf names the list of the archived workflows of a namespace, or of AllNamespaces.
func ArchiveOf(namespace string) string { return "archive/" + namespace }

// Retained is an index of finished workflows by when they finished, so that retention finds the oldest at once.
// Those outside the archive sort before those in it.
type Retained struct {
	Archived bool
	Index    Index
	Workflow WorkflowID
}

// RetainedKey is the prefix of the keys of the workflows outside the archive, or in it.
func RetainedKey(archived bool) string {
	if archived {
		return "b"
	}
	return "a"
}

func (*Retained) Table() Table { return TableRetained }
func (r *Retained) Key() string {
	return RetainedKey(r.Archived) + string(newKey().number(uint64(r.Index)).number(uint64(r.Workflow)))
}

// Retained returns the workflow's row in that index, or nil if it is unfinished or being deleted.
func (w *Workflow) Retained() *Retained {
	if !w.Phase.Finished() || w.Deleting {
		return nil
	}
	return &Retained{Archived: w.Archived, Index: w.FinishedIndex, Workflow: w.ID}
}

// ArchivedName is an index of archived workflows by name, newest first. Each workflow is also listed under its UID.
type ArchivedName struct {
	Namespace string
	Name      string
	Workflow  WorkflowID
}

func (*ArchivedName) Table() Table { return TableArchivedNames }
func (n *ArchivedName) Key() string {
	return NameKey(n.Namespace, n.Name) + string(newKey().descending(int64(n.Workflow)))
}

// Chunk is some of a workflow's rows, compressed. Chunks are numbered from 0.
type Chunk struct {
	Workflow WorkflowID
	Number   int
	Data     []byte
}

func (*Chunk) Table() Table { return TableChunks }
func (c *Chunk) Key() string {
	return string(newKey().number(uint64(c.Workflow)).number(uint64(c.Number)))
}
