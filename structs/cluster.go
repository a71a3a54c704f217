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
	// Placing is set when placement ran out of room in a plan and must go on in the next.
	// Reserving is set while any node may be reserved for a large task.
	Placing   bool
	Reserving bool `codec:"Keeping"`
	// Unpinning is set while tasks may be pinned to a claim that has come free again, or to a daemon or a node that has changed.
	Unpinning bool
	// Admitting is set while a workflow that waits for admission may have room.
	Admitting bool
	// Turn is the last workflow whose cursors were served. The next pass starts after it, for fairness.
	Turn WorkflowID
	// LockTurn is the last lock that made a grant, for the same purpose.
	LockTurn string
	// LostNodes is set while a lost or purged node may still have allocations that the scheduler must end.
	LostNodes bool
	// Moving is set while the move of some drained node may be able to go further.
	Moving bool
	// Paused holds back placements, timers and retention.
	Paused bool
	// NextCron is when some CronWorkflow must next be looked at, or zero.
	NextCron Time
	// Lineage names the clusters that this state has belonged to. It is empty only under -dev.
	Lineage Lineage
	// Tokens is set once the first token has been made. From then on every user needs a token.
	Tokens bool
	// TokensFrom is the index of the backup that the tokens were restored from. Making or revoking a token clears it.
	TokensFrom Index

	// Format is the stored format that leaders write. Format 1 left it zero; see DataFormat.
	Format int
	// Migrating is the table whose rows are being migrated to Format, and Migrated is the key of the last row done.
	// Both are zero once all tables are done.
	Migrating Table
	Migrated  string
	// KeyID names the key that entries are encrypted with from here on, if any.
	KeyID string

	Usage
	// CollectUpTo sends to the archive every workflow that had finished by this index. It is cleared once they are all there.
	CollectUpTo Index
	// CheckTTLs is set while a namespace's workflows of ClassTTL may exceed limits.FinishedBytes.
	CheckTTLs bool
	// NextExpiry is the time of the first Expiry, or zero. It spares each pass a read from the disk.
	NextExpiry Time
	// NextKeySweep is when to look for the keyed artifacts of purged nodes, or zero. SweptKey is how far a sweep in progress has got.
	NextKeySweep Time
	SweptKey     string
	// ExpiriesHeld, if set, is until when expiries wait for a clock that has jumped ahead to be corrected.
	ExpiriesHeld Time
	// Now is the leader's time at the last plan. After that has gone back or jumped, Adjusting is the last row that was brought in line.
	Now       Time
	Adjusting RowKey

	LastCache CacheID
	// CacheChores is set while a cache may be importing or dropped, and CachesOverfull while a namespace's may exceed limits.CacheBytes.
	CacheChores, CachesOverfull bool
	// CacheEvictions counts the entries that all caches have ever evicted.
	CacheEvictions int
}

func (c *Cluster) DataFormat() int { return max(c.Format, 1) }

// IsIndexed reports whether every workflow is Indexed.
func (c *Cluster) IsIndexed() bool { return c.DataFormat() > 1 && c.Migrating == 0 }

// Raise sets a newer format and starts the migration of the rows. It does nothing if the state has that format already.
func (c *Cluster) Raise(format int) {
	if c.DataFormat() < format {
		c.Format, c.Migrated = format, ""
		if c.Index > FirstIndex {
			c.Migrating = TableCluster
		}
	}
}

// Lineage is a list of cluster IDs, separated by spaces: the cluster that a state began in, then those that it was restored into.
// A client works only for a state whose lineage has the cluster that it first joined.
type Lineage string

func (l Lineage) Has(cluster string) bool { return slices.Contains(strings.Fields(string(l)), cluster) }

// Meets reports whether two states have some history in common. All states of -dev count as one history.
func (l Lineage) Meets(other Lineage) bool {
	return l == other || slices.ContainsFunc(strings.Fields(string(other)), l.Has)
}

// Last is the newest cluster in it, if any.
func (l Lineage) Last() string { return string(l[strings.LastIndexByte(string(l), ' ')+1:]) }

// Join returns the lineage with the other's clusters added.
func (l Lineage) Join(other Lineage) Lineage {
	added := slices.DeleteFunc(strings.Fields(string(other)), l.Has)
	return Lineage(strings.Join(append(strings.Fields(string(l)), added...), " "))
}

// Usage is what the workflows take up, which retention and the quota keep bounded.
type Usage struct {
	// Steps and Bytes sum those of the unfinished workflows, which must be in memory.
	Steps int
	Bytes int
	// Finished counts the workflows of ClassListed, and Archived those in the archive. The bytes sum their StoredBytes.
	Finished      int
	FinishedBytes int
	Archived      int
	ArchiveBytes  int
}

// Add adds n times a workflow's share. w may be nil.
func (u *Usage) Add(w *Workflow, n int) {
	if w == nil {
		return
	}
	// Format 1 also counted the finished workflows here.
	if !w.Phase.Finished() || !w.Indexed {
		u.Steps += n * w.Steps
		if !w.Archived {
			u.Bytes += n * w.Bytes
		}
	}
	if !w.IsKept() {
		return
	}
	if w.Archived {
		u.Archived, u.ArchiveBytes = u.Archived+n, u.ArchiveBytes+n*w.StoredBytes()
	} else if !w.HasTTL {
		u.Finished, u.FinishedBytes = u.Finished+n, u.FinishedBytes+n*w.StoredBytes()
	}
}

const ClusterKey = "cluster"

func (*Cluster) Table() Table { return TableCluster }
func (*Cluster) Key() string  { return ClusterKey }
