package scheduler

import (
	"cmp"
	"time"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// A finished workflow is retired twice: first to the archive, and then from there for good, which is its eviction. Each happens
// when its time is up, or earlier if there are too many. The archive is only another list, so a workflow keeps its rows and files there.

// setExpiry says when a workflow that has just finished moves to the archive.
func (tx *txn) setExpiry() {
	h := tx.header
	var seconds *int32
	if !tx.ignoresSpec() {
		seconds = ttlSeconds(tx.eval().Program.Spec.TTLStrategy, h.Phase)
	}
	if seconds != nil {
		h.ExpiresAt, h.HasTTL = tx.Now.Add(eval.Seconds(int64(*seconds))), true
	} else if !h.Deleting {
		h.ExpiresAt = expiryAfter(tx.Now, tx.Retention.Age)
	}
}

// ttlSeconds returns the time that a strategy, which may be nil, gives a workflow that has ended in a phase, if any.
func ttlSeconds(ttl *spec.TTLStrategy, phase structs.Phase) *int32 {
	ttl = cmp.Or(ttl, &spec.TTLStrategy{})
	byPhase := map[structs.Phase]*int32{structs.PhaseSucceeded: ttl.SecondsAfterSuccess, structs.PhaseFailed: ttl.SecondsAfterFailure}
	return cmp.Or(byPhase[phase], ttl.SecondsAfterCompletion)
}

// expiryAfter returns zero, which means never, for an age of zero.
func expiryAfter(start structs.Time, age time.Duration) structs.Time {
	if age == 0 {
		return 0
	}
	return start.Add(age)
}

// Archive moves a finished workflow to the archive, and reports whether that took effect.
func (p *pass) Archive(id structs.WorkflowID) bool {
	return p.transact(id, func(tx *txn) {
		tx.setArchived(true)
		tx.header.ArchivedAt, tx.header.ExpiresAt = tx.Now, expiryAfter(tx.Now, tx.Retention.ArchiveAge)
		tx.visitLater(structs.TopSeq)
	})
}

// setArchived moves a workflow into or out of the archive's lists.
func (tx *txn) setArchived(archived bool) {
	tx.Draft.Delete(lookupRows(tx.header)...)
	tx.header.Archived = archived
	tx.Draft.Put(lookupRows(tx.header)...)
}

func (tx *txn) leaveArchive() *msg.Error {
	if h := tx.header; tx.Draft.WorkflowByName(structs.WorkflowRef{Namespace: h.Namespace, Name: h.Name}) != nil {
		return msg.Errorf(msg.CodeConflict,
			"another workflow in namespace %s has the name %s; delete that one, or resubmit this one under a new name", h.Namespace, h.Name)
	}
	err := tx.checkQuota()
	if err == nil {
		tx.setArchived(false)
		tx.header.ArchivedAt = 0
	}
	return err
}

// fireExpiries retires the workflows whose time is up, and forgets old request IDs and evictions.
func (p *pass) fireExpiries() {
	for p.Due(p.nextExpiry()) {
		expiry := p.Draft.NextExpiry()
		if held := p.holdsBack(expiry); held {
			return
		}
		p.Draft.Delete(expiry)
		p.Contain("an expiry", func() { p.fireExpiry(expiry) })
		if p.Spent() {
			break
		}
	}
	if !p.isSuspect(p.Draft.NextExpiryAt()) {
		p.Cluster.ExpiriesHeld = 0
	}
}

func (p *pass) fireExpiry(expiry *structs.Expiry) {
	if expiry.Request != "" {
		p.Draft.Forget(expiry)
	} else if expiry.Slot != "" {
		p.forgetEviction(expiry.Namespace, expiry.Slot)
	} else if w := p.Draft.Workflow(expiry.Workflow); w.Archived {
		p.evictByAge(w)
	} else {
		p.Archive(w.ID)
	}
}

// archiveFinished is `weir system gc`. enforceRetention does the work.
func (p *pass) archiveFinished(msg.CollectEvent) msg.Outcome {
	p.Cluster.CollectUpTo = p.Draft.Index()
	return msg.Outcome{Receipt: structs.Receipt{Index: p.Cluster.CollectUpTo}}
}

// enforceRetention retires workflows for as long as there are too many, or `weir system gc` has asked for them.
// It waits for a migration, before whose end the tallies are incomplete.
func (p *pass) enforceRetention() {
	for started := false; p.Cluster.Migrating == 0; started = true {
		oldest, cause := p.nextToRetire()
		if oldest == nil {
			return
		}
		if started && p.Spent() {
			p.More = true
			return
		}
		if ok := p.retire(oldest, cause); !ok {
			return
		}
	}
}

// retire archives or evicts the oldest workflow of a class.
func (p *pass) retire(oldest *structs.Rank, cause structs.EvictionCause) bool {
	tally := p.Draft.Tally(oldest.Namespace)
	tally.Classes[oldest.Class].From = oldest.Index
	p.Draft.Put(&tally)
	if cause == "" {
		return p.Archive(oldest.Workflow)
	}
	return p.evict(p.Draft.Workflow(oldest.Workflow), cause)
}

// A measure is a count or a size, of which the namespace that has most gives way.
type measure func(structs.ClassTally) int

func byCount(c structs.ClassTally) int { return c.Count }
func byBytes(c structs.ClassTally) int { return c.Bytes }

// nextToRetire returns the workflow that must give way next, or nil. One that is to be evicted comes with the cause.
func (p *pass) nextToRetire() (*structs.Rank, structs.EvictionCause) {
	// The bounds do not apply while scheduling is paused. `weir system gc` is a user's action, and goes on.
	over := func(n, bound int) bool { return bound > 0 && n > bound && !p.Cluster.Paused }
	used, bounds := &p.Cluster.Usage, &p.Retention
	switch {
	case over(used.Archived, bounds.ArchiveCount):
		return p.nextToEvict(byCount), structs.EvictedByCount
	case over(used.ArchiveBytes, bounds.ArchiveBytes):
		return p.nextToEvict(byBytes), structs.EvictedBySize
	case over(used.Finished, bounds.Count):
		return p.Draft.Oldest(p.largest(byCount, structs.ClassListed), structs.ClassListed), ""
	case over(used.FinishedBytes, limits.FinishedBytes.Max):
		return p.Draft.Oldest(p.largest(byBytes, structs.ClassListed), structs.ClassListed), ""
	}
	// A ttlStrategy gives way only to the others of its own namespace.
	if p.Cluster.CheckTTLs && !p.Cluster.Paused {
		if t := p.largest(byBytes, structs.ClassTTL); over(t.Classes[structs.ClassTTL].Bytes, limits.FinishedBytes.Max) {
			return p.Draft.Oldest(t, structs.ClassTTL), ""
		}
		p.Cluster.CheckTTLs = false
	}
	return p.nextToCollect(), ""
}

// largest returns the tally of the namespace that has most in some classes.
func (p *pass) largest(of measure, classes ...structs.Class) *structs.Tally {
	largest, most := &structs.Tally{}, 0
	for t := range state.All[*structs.Tally](p.Draft.Reader) {
		sum := 0
		for _, class := range classes {
			sum += of(t.Classes[class])
		}
		if sum > most {
			largest, most = t, sum
		}
	}
	return largest
}

// nextToEvict picks the oldest success of the namespace that has most in the archive. Once its successes are down to a tenth of
// what it has, the oldest of either kind goes. Otherwise old failures could fill the archive, and each new success would go at once.
func (p *pass) nextToEvict(of measure) *structs.Rank {
	t := p.largest(of, structs.ClassSuccess, structs.ClassFailure)
	success := p.Draft.Oldest(t, structs.ClassSuccess)
	if 9*of(t.Classes[structs.ClassSuccess]) > of(t.Classes[structs.ClassFailure]) {
		return success
	}
	if failure := p.Draft.Oldest(t, structs.ClassFailure); success == nil || failure.Index < success.Index {
		return failure
	}
	return success
}

// nextToCollect returns a workflow that `weir system gc` has asked for. If none is left, it ends the collection.
func (p *pass) nextToCollect() *structs.Rank {
	if p.Cluster.CollectUpTo == 0 {
		return nil
	}
	for t := range state.All[*structs.Tally](p.Draft.Reader) {
		for _, class := range [...]structs.Class{structs.ClassListed, structs.ClassTTL} {
			if oldest := p.Draft.Oldest(t, class); oldest != nil && oldest.Index <= p.Cluster.CollectUpTo {
				return oldest
			}
		}
	}
	// Workflows that finish later in this plan have its index too, so the collection ends only in a later one.
	if p.Cluster.CollectUpTo == p.Draft.Index() {
		p.More = true
	} else {
		p.Cluster.CollectUpTo = 0
	}
	return nil
}
