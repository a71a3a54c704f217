package structs

import (
	"slices"
	"strings"
)

// Index counts committed plans. It starts at FirstIndex and never falls.
type Index uint64

// FirstIndex is the index of an empty cluster. It is not 0, which in a query means "do not block".
const FirstIndex Index = 1

// Cluster is the one row of cluster-wide counters. Every plan writes it.
type Cluster struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Index          Index
	LastWorkflow   WorkflowID
	LastAllocation AllocationID
	LastCleanup    uint64
	// Round is the round of the last step placed; see Workflow.Round.
	Round uint64
	// Placing is set while a waiting task may have room that did not fit in a plan, and Keeping while a node may be Kept.
	Placing bool
	Keeping bool
	// Admitting is set while a workflow that waits for admission may have room.
	Admitting bool
	// Turn is the last workflow whose cursors were served.
	Turn WorkflowID
	// LockTurn is the last lock that made a grant.
	LockTurn string
	// LostNodes is set while a node may have allocations that it has forfeited, or be Purging.
	LostNodes bool
	// Paused holds back placements, timers and retention.
	Paused bool
	// NextCron is when some CronWorkflow must next be looked at, or zero.
	NextCron Time
	// Lineage is empty only under -dev.
	Lineage Lineage
	// Tokens is set once the first token has been made. From then on every user needs one.
	Tokens bool
	// TokensFrom is the index of the backup that the tokens came from, until one is made or revoked.
	TokensFrom Index

	// Format is the stored format that leaders write. Format 1 left it zero; see DataFormat.
	Format int
	// Migrating is the table whose rows are being brought to Format, and Migrated the key of the last one done.
	// Both are zero once all tables are done.
	Migrating Table
	Migrated  string
	// KeyID names the key that entries are encrypted with from here on, if any.
	KeyID string

	Usage
	// CollectUpTo sends to the archive every workflow that had finished by this index.
	CollectUpTo Index
}

// DataFormat is the oldest format that can hold this state.
func (c *Cluster) DataFormat() int { return max(c.Format, 1) }

// Raise moves to a format, and starts the migration of the rows, unless the state has that format already.
func (c *Cluster) Raise(format int) {
	if c.DataFormat() < format {
		c.Format, c.Migrated = format, ""
		if c.Index > FirstIndex {
			c.Migrating = TableCluster
		}
	}
}

// Lineage lists, between spaces, the ID of the cluster that a state began in and those of the clusters that it was restored into.
// A client keeps to the states that have the ID which it first met.
type Lineage string

// Has reports whether a cluster is in it.
func (l Lineage) Has(cluster string) bool { return slices.Contains(strings.Fields(string(l)), cluster) }

// Meets reports whether two states have some history in common. All those of -dev count as one.
func (l Lineage) Meets(other Lineage) bool {
	return l == other || slices.ContainsFunc(strings.Fields(string(other)), l.Has)
}

// Last is the newest cluster in it, if any.
func (l Lineage) Last() string { return string(l[strings.LastIndexByte(string(l), ' ')+1:]) }

// Join adds the clusters of another.
func (l Lineage) Join(other Lineage) Lineage {
	added := slices.DeleteFunc(strings.Fields(string(other)), l.Has)
	return Lineage(strings.Join(append(strings.Fields(string(l)), added...), " "))
}

// Usage is what the workflows take up, which retention and the quota keep bounded.
type Usage struct {
	// Steps counts step rows, and Bytes sums those of the workflows outside the archive.
	Steps int
	Bytes int
	// Finished counts the finished workflows outside the archive.
	Finished     int
	Archived     int
	ArchiveBytes int
}

// Add adds n times a workflow's share. w may be nil.
func (u *Usage) Add(w *Workflow, n int) {
	if w == nil {
		return
	}
	u.Steps += n * w.Steps
	if !w.Archived {
		u.Bytes += n * w.Bytes
	}
	switch retained := w.Retained(); {
	case retained == nil:
	case retained.Archived:
		u.Archived += n
		u.ArchiveBytes += n * w.ChunkBytes
	default:
		u.Finished += n
	}
}

// ClusterKey is the key of the Cluster row.
const ClusterKey = "cluster"

func (*Cluster) Table() Table { return TableCluster }
func (*Cluster) Key() string  { return ClusterKey }
