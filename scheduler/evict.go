package scheduler

import (
	"github.com/weirflow/weir/structs"
)

// An evicted workflow leaves rows behind that tell whoever asks for it what happened. They are bounded in number and in age.

// evictByAge evicts a workflow whose expiry has come, unless the archive's age has been raised since that was set.
func (p *pass) evictByAge(w *structs.Workflow) {
	at := expiryAfter(w.ArchivedAt, p.Retention.ArchiveAge)
	if p.Due(at) {
		p.evict(w, structs.EvictedByAge)
	} else {
		p.transact(w.ID, func(tx *txn) { tx.header.ExpiresAt = at })
	}
}

// evict deletes an archived workflow, remembers why, and reports whether that took effect.
func (p *pass) evict(w *structs.Workflow, cause structs.EvictionCause) bool {
	if ok := p.transact(w.ID, (*txn).beginDelete); !ok {
		return false
	}
	p.forgetEviction(w.Namespace, structs.EvictionSlot(p.Draft.Tally(w.Namespace).NextEviction))
	tally := p.Draft.Tally(w.Namespace)
	eviction := structs.Eviction{Namespace: w.Namespace, Name: w.Name, UID: w.UID, Phase: w.Phase, At: p.Now, Cause: cause}
	for _, eviction.Under = range [...]string{w.Name, w.UID, structs.EvictionSlot(tally.NextEviction)} {
		p.Draft.Put(new(eviction))
	}
	p.Draft.Put(eviction.Expiry())
	tally.Evictions, tally.NextEviction = tally.Evictions+1, tally.NextEviction+1
	p.saveTally(tally)
	p.result.Evictions = append(p.result.Evictions, eviction)
	return true
}

// forgetEviction deletes the rows of the eviction in a slot, if there is one.
func (p *pass) forgetEviction(namespace, slot string) {
	old := p.Draft.Eviction(namespace, slot)
	if old == nil {
		return
	}
	for _, under := range [...]string{old.Name, old.UID} {
		// The name may since have gone to a later eviction.
		if row := p.Draft.Eviction(namespace, under); row != nil && row.UID == old.UID {
			p.Draft.Delete(row)
		}
	}
	p.Draft.Delete(old, old.Expiry())
	tally := p.Draft.Tally(namespace)
	tally.Evictions--
	if tally.Evictions == 0 {
		tally.NextEviction = 0
	}
	p.saveTally(tally)
}
