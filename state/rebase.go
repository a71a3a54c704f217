package state

import (
	"cmp"
	"iter"
	"slices"

	"github.com/weirflow/weir/structs"
)

// restorePlans is an upper bound on the plans that carry a backup's parts, which leaves room for terabytes.
// Each raises the index before the restored state takes over.
const restorePlans = 1 << 26

// Rebase adjusts a backup's state so that it can replace the current one. Nodes and users have seen later indexes and IDs than the backup has,
// so these jump ahead. Its allocations may have run since, so they are marked never to start, and scheduling is paused for the operator to look.
type Rebase struct {
	// Cluster is the cluster's row in the new state.
	Cluster *structs.Cluster
	now     structs.Time
	// ownTokens is set if the backup's tokens are left out.
	ownTokens bool
	// added are the rows that join or replace the backup's, in order.
	added []structs.Row
}

// NewRebase prepares the rebase of a backup that has the given cluster's row. The new state remembers request, if that has an ID.
func NewRebase(backup *structs.Cluster, current *View, request structs.Request, now structs.Time) *Rebase {
	present, cluster := current.Cluster(), *backup
	// No cluster uses up more than one number a microsecond, so the time in microseconds is above all in use. JSON's numbers hold it exactly.
	floor := uint64(now.Std().UnixMicro())
	cluster.Index = max(cluster.Index+1, present.Index+restorePlans, structs.Index(floor))
	cluster.LastWorkflow = max(cluster.LastWorkflow, present.LastWorkflow)
	cluster.LastCleanup = max(cluster.LastCleanup, present.LastCleanup)
	cluster.LastAllocation = max(cluster.LastAllocation, present.LastAllocation, structs.AllocationID(floor))
	cluster.Paused = true
	cluster.Lineage = cluster.Lineage.Join(present.Lineage)
	cluster.KeyID = present.KeyID
	cluster.Raise(present.DataFormat())

	request.Receipt.Index = cluster.Index
	r := &Rebase{Cluster: &cluster, now: now, ownTokens: keepsTokens(present, backup)}
	r.added = append(requestRows(request, now), &cluster, &structs.Version{Scope: structs.ScopeDeletions, Index: cluster.Index})
	for _, row := range r.added {
		if expiry, ok := row.(*structs.Expiry); ok {
			cluster.NextExpiry = structs.Earliest(cluster.NextExpiry, expiry.At)
		}
	}
	if r.ownTokens {
		cluster.Tokens, cluster.TokensFrom = true, present.TokensFrom
		for token := range All[*structs.Token](current.Reader) {
			r.added = append(r.added, token)
		}
	} else if cluster.Tokens {
		cluster.TokensFrom = backup.Index
	}
	slices.SortFunc(r.added, compareRows)
	return r
}

// Rows turns the backup's rows into those of the new state. Both come by table and then by key, and one at a time.
func (r *Rebase) Rows(backup iter.Seq[structs.Row]) iter.Seq[structs.Row] {
	return func(yield func(structs.Row) bool) {
		added := r.added
		for old := range backup {
			row := r.row(old)
			for len(added) > 0 && compareRows(added[0], old) <= 0 {
				if compareRows(added[0], old) == 0 {
					row = nil
				}
				if !yield(added[0]) {
					return
				}
				added = added[1:]
			}
			if row != nil && !yield(row) {
				return
			}
		}
		slices.Values(added)(yield)
	}
}

func compareRows(a, b structs.Row) int {
	if a.Table() != b.Table() {
		return cmp.Compare(a.Table(), b.Table())
	}
	return cmp.Compare(a.Key(), b.Key())
}

// keepsTokens reports whether a restore keeps the cluster's own tokens rather than the backup's. A restore must not turn tokens off,
// bring back a revoked token, or hand a cluster that is in use to the admins of another.
func keepsTokens(present, backup *structs.Cluster) bool {
	switch {
	case !present.Tokens || !backup.Tokens:
		return present.Tokens
	case present.Lineage.Meets(backup.Lineage):
		// If the present tokens came from an earlier backup, this one has newer ones.
		return present.TokensFrom == 0 || backup.Index < present.TokensFrom
	default:
		// An unused cluster takes the backup's tokens. It still counts as unused while it is paused after a restore, which may have been of the wrong backup.
		isNew := present.LastWorkflow == 0 || present.TokensFrom != 0 && present.Paused
		return !isNew
	}
}

// row returns a row of the backup as it is to be restored, or nil to leave it out. The rows of most tables stay as they are.
func (r *Rebase) row(row structs.Row) structs.Row {
	index := r.Cluster.Index
	switch old := row.(type) {
	case *structs.BackupPart:
		return nil
	case *structs.Token:
		if r.ownTokens {
			return nil
		}
	case *structs.Version:
		return &structs.Version{Scope: old.Scope, Index: index}
	case *structs.Allocation:
		allocation := *old
		allocation.Restored, allocation.Index = true, index
		return &allocation
	case *structs.Node:
		node := *old
		node.Registered = index
		if node.Connected() {
			node.Status, node.Since = structs.NodeDisconnected, r.now
		}
		return &node
	}
	return row
}
