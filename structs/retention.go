package structs

import (
	"strconv"
	"time"

	"github.com/weirflow/weir/structs/limits"
)

// Retention says how long finished workflows are kept. A bound of zero is no bound.
// When a count or a size is exceeded, the namespace that uses most of it gives way.
type Retention struct {
	// Age is when a finished workflow with no ttlStrategy moves to the archive. Count is how many such stay outside it.
	Age   time.Duration
	Count int
	// These bound the archive. ArchiveAge counts from the move into it, and ArchiveBytes sums Workflow.StoredBytes.
	ArchiveAge   time.Duration
	ArchiveCount int
	ArchiveBytes int
}

// DefaultRetention is the retention of a server that is given none.
func DefaultRetention() Retention {
	const day = 24 * time.Hour
	return Retention{Age: 7 * day, Count: 5000, ArchiveAge: 90 * day, ArchiveBytes: 10 << 30}
}

// Class is a group of a namespace's finished workflows that retention treats alike.
type Class uint8

const (
	// ClassListed is outside the archive. So is ClassTTL, whose ttlStrategy says for how long.
	ClassListed Class = iota
	ClassTTL
	// ClassSuccess and ClassFailure are in the archive.
	ClassSuccess
	ClassFailure
	classes
)

// Class returns the class of a finished workflow.
func (w *Workflow) Class() Class {
	switch {
	case w.Archived && w.Phase.Bad():
		return ClassFailure
	case w.Archived:
		return ClassSuccess
	case w.HasTTL:
		return ClassTTL
	}
	return ClassListed
}

// StoredBytes estimates what a finished workflow takes on a server's disk. It depends only on the header, so that all servers agree.
func (w *Workflow) StoredBytes() int {
	const forWorkflow, forStep = 1024, 128
	switch {
	case !w.Indexed && !w.Archived:
		return 0 // Format 1 counted only the archive's chunks.
	case !w.Indexed:
		return w.ChunkBytes
	case w.Chunks > 0:
		return forWorkflow + w.ChunkBytes
	}
	return forWorkflow + w.Bytes + forStep*w.Steps
}

// IsKept reports whether the workflow is subject to retention: it has finished, and is not being deleted.
func (w *Workflow) IsKept() bool { return w.Phase.Finished() && !w.Deleting }

// Rank is an index of finished workflows by namespace, class and when they finished, so that retention finds the oldest at once.
type Rank struct {
	Namespace string
	Class     Class
	Index     Index
	Workflow  WorkflowID
}

// RankKey is the prefix of the keys of a namespace's class.
func RankKey(namespace string, class Class) string {
	return string(newKey().text(namespace).number(uint64(class)))
}

func (*Rank) Table() Table { return TableRanks }
func (r *Rank) Key() string {
	return RankKey(r.Namespace, r.Class) + string(newKey().number(uint64(r.Index)).number(uint64(r.Workflow)))
}

// Retained is what format 1 had in place of a Rank. The migration deletes it.
type Retained struct {
	Archived bool
	Index    Index
	Workflow WorkflowID
}

func (*Retained) Table() Table { return TableRetained }
func (r *Retained) Key() string {
	prefix := "a"
	if r.Archived {
		prefix = "b"
	}
	return prefix + string(newKey().number(uint64(r.Index)).number(uint64(r.Workflow)))
}

// Expiry is when a finished workflow is retired, or a Request or an Eviction is forgotten. There may be millions, so they are not Timers, which stay in memory.
type Expiry struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	At       Time
	Workflow WorkflowID
	Request  string
	// Namespace is that of the request, or of the eviction in Slot.
	Namespace, Slot string
}

func (*Expiry) Table() Table { return TableExpiries }
func (e *Expiry) Key() string {
	return string(newKey().number(uint64(e.At)).number(uint64(e.Workflow)).text(e.Request).text(e.Namespace).text(e.Slot))
}

// WorkflowPhases are the phases that a workflow can have.
var WorkflowPhases = [...]Phase{PhasePending, PhaseRunning, PhaseSucceeded, PhaseFailed, PhaseError}

// Tally counts the workflows of a namespace. A namespace with nothing to count has no row.
type Tally struct {
	Namespace string
	// Phases counts those outside the archive, in the order of WorkflowPhases.
	Phases  [len(WorkflowPhases)]int
	Classes [classes]ClassTally
	// Evictions counts those that are remembered, and NextEviction numbers them.
	Evictions, NextEviction int
}

// ClassTally counts the workflows of one class.
type ClassTally struct {
	Count, Bytes int
	// From is at most the FinishedIndex of the oldest. The search for the oldest starts there, because the store
	// would otherwise step over the remains of every row that was deleted before it.
	From Index
}

func (*Tally) Table() Table  { return TableTallies }
func (t *Tally) Key() string { return NamespaceKey(t.Namespace) }

// Add adds n times a workflow's share. w may be nil.
func (t *Tally) Add(w *Workflow, n int) {
	if w == nil || w.Deleting || !w.Indexed {
		return
	}
	for i, phase := range WorkflowPhases {
		if phase == w.Phase && !w.Archived {
			t.Phases[i] += n
		}
	}
	if !w.Phase.Finished() {
		return
	}
	c := &t.Classes[w.Class()]
	if c.Count == 0 || w.FinishedIndex < c.From {
		c.From = w.FinishedIndex
	}
	c.Count, c.Bytes = c.Count+n, c.Bytes+n*w.StoredBytes()
	if c.Count == 0 {
		c.From = 0
	}
}

// EvictionCause names the bound of the archive that removed a workflow, as its flag does.
type EvictionCause string

const (
	EvictedByAge   EvictionCause = "archive-age"
	EvictedByCount EvictionCause = "archive-count"
	EvictedBySize  EvictionCause = "archive-mib"
)

// Eviction remembers a workflow that retention has removed from the archive, for whoever asks for it later.
// It is stored three times: under the workflow's name, under its UID, and under its EvictionSlot.
type Eviction struct {
	Namespace, Under string
	Name, UID        string
	Phase            Phase
	At               Time
	Cause            EvictionCause
}

func (*Eviction) Table() Table  { return TableEvictions }
func (e *Eviction) Key() string { return NameKey(e.Namespace, e.Under) }

// Expiry returns the row that forgets the eviction. e must be the copy under its slot.
func (e *Eviction) Expiry() *Expiry {
	return &Expiry{At: e.At.Add(limits.EvictionAge), Namespace: e.Namespace, Slot: e.Under}
}

// EvictionSlot is the place of a namespace's nth eviction in a ring, so that a new one can push out the oldest. No name looks like it.
func EvictionSlot(n int) string { return "#" + strconv.Itoa(n%limits.Evictions.Max) }
