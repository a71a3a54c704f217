package scheduler

import (
	"cmp"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// account updates all that follows from a change to a header: the cluster's usage, the namespace's tally, and the workflow's rows
// in the indexes. before is nil for a new workflow, and after for a removed one. labels are those that it had before.
func (p *pass) account(before, after *structs.Workflow, labels map[string]string) {
	p.Cluster.Add(before, -1)
	p.Cluster.Add(after, 1)
	if before != nil && !before.Phase.Finished() && (after == nil || after.Phase.Finished()) {
		p.crons.NoteEnd(before.ID)
	}
	if before != nil && after != nil && indexedFieldsOf(before) == indexedFieldsOf(after) {
		return
	}
	if before != nil {
		p.Draft.Delete(before.IndexRows(labels)...)
		p.countInZones(before, -1)
	}
	if after != nil {
		p.Draft.Put(after.IndexRows(p.Draft.Spec(after.ID).Labels)...)
		p.countInZones(after, 1)
	}
	p.updateTally(before, after)
}

// indexedFields are the parts of a header that its index rows and its tally depend on. Most changes to a header leave them alone.
type indexedFields struct {
	phase             structs.Phase
	indexed, deleting bool
	// The rest is set once the workflow has finished.
	class     structs.Class
	finished  structs.Index
	expiresAt structs.Time
	bytes     int
}

func indexedFieldsOf(w *structs.Workflow) indexedFields {
	s := indexedFields{phase: w.Phase, indexed: w.Indexed, deleting: w.Deleting}
	if w.IsKept() {
		s.class, s.finished, s.expiresAt, s.bytes = w.Class(), w.FinishedIndex, w.ExpiresAt, w.StoredBytes()
	}
	return s
}

func (p *pass) countInZones(w *structs.Workflow, n int) {
	for _, width := range w.ZoneWidths() {
		zone := p.Draft.Zone(width, w.ID)
		zone.Add(w, n)
		p.PutOrDelete(&zone, zone.Workflows != 0)
	}
}

func (p *pass) updateTally(before, after *structs.Workflow) {
	namespace := cmp.Or(before, after).Namespace
	tally := p.Draft.Tally(namespace)
	tally.Add(before, -1)
	tally.Add(after, 1)
	p.saveTally(tally)
	if tally.Classes[structs.ClassTTL].Bytes > limits.FinishedBytes.Max {
		p.Cluster.CheckTTLs = true
	}
}

func (p *pass) saveTally(tally structs.Tally) {
	p.PutOrDelete(&tally, tally != structs.Tally{Namespace: tally.Namespace})
}
