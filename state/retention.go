package state

import (
	"fmt"
	"time"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Tally returns a copy of a namespace's counts.
func (r Reader) Tally(namespace string) structs.Tally {
	if row := get[*structs.Tally](r, structs.NamespaceKey(namespace)); row != nil {
		return *row
	}
	return structs.Tally{Namespace: namespace}
}

// Oldest returns the workflow of a namespace's class that finished first, or nil.
func (r Reader) Oldest(t *structs.Tally, class structs.Class) *structs.Rank {
	if t.Classes[class].Count == 0 {
		return nil
	}
	from := structs.Rank{Namespace: t.Namespace, Class: class, Index: t.Classes[class].From}
	return First(scan[*structs.Rank](r, structs.RankKey(t.Namespace, class), from.Key()))
}

// NextExpiry returns the first expiry, or nil.
func (d *Draft) NextExpiry() *structs.Expiry {
	// Start at the least key that can exist, since the disk would step over the remains of all that were deleted.
	start := "\xff"
	if at := (Reader{d.base}).Cluster().NextExpiry; at != 0 {
		start = (&structs.Expiry{At: at}).Key()
	}
	if changed := d.tables[structs.TableExpiries].keys; len(changed) > 0 {
		start = min(start, changed[0])
	}
	return First(scan[*structs.Expiry](d.Reader, "", start))
}

// NextExpiryAt returns the time of the first expiry, or zero. It reads no expiry unless the draft has changed one.
func (d *Draft) NextExpiryAt() structs.Time {
	if len(d.tables[structs.TableExpiries].keys) == 0 {
		return Reader{d.base}.Cluster().NextExpiry
	}
	if next := d.NextExpiry(); next != nil {
		return next.At
	}
	return 0
}

// Eviction returns the last eviction in a namespace that was stored under a name, a UID or a slot, or nil.
func (r Reader) Eviction(namespace, under string) *structs.Eviction {
	return get[*structs.Eviction](r, structs.NameKey(namespace, under))
}

// Zone returns a copy of the zone of a width around a workflow.
func (r Reader) Zone(width, id structs.WorkflowID) structs.Zone {
	empty := structs.ZoneOf(width, id)
	if row := get[*structs.Zone](r, empty.Key()); row != nil {
		return *row
	}
	return *empty
}

var evictionReasons = map[structs.EvictionCause]string{
	structs.EvictedByAge:   "its time there was over",
	structs.EvictedByCount: "the archive had too many workflows, and this namespace had the most",
	structs.EvictedBySize:  "the archive was full, and this namespace used most of it",
}

// Evicted returns the answer to a request for a workflow that retention has removed. It returns nil if no such eviction is remembered.
func (r Reader) Evicted(ref structs.WorkflowRef) *msg.Error {
	e := r.Eviction(ref.Namespace, ref.Name)
	if e == nil || ref.Name != e.Name && ref.Name != e.UID {
		return nil
	}
	what := fmt.Sprintf("workflow %s (%s) was evicted from the archive of namespace %s at %s", e.Name, e.Phase, e.Namespace, e.At.Std().Format(time.RFC3339))
	refusal := msg.Errorf(msg.CodeNotFound, "%s, because %s; the servers' -%s sets that bound", what, evictionReasons[e.Cause], e.Cause)
	refusal.Evicted = true
	return refusal
}
