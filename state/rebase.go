package state

import "github.com/weirflow/weir/structs"

// restorePlans is an upper bound on the plans that carry a backup's parts. Each raises the index before the restored state takes over.
const restorePlans = 1 << 20

// Rebase returns a backup's state, adjusted to replace the current one. Nodes and users have seen later indexes and IDs than the backup has,
// so these jump ahead. Its allocations may have run since, so they are marked never to start, and scheduling is paused for the operator to look.
func Rebase(old, current *View, now structs.Time) (*Store, error) {
	present, tokens := current.Cluster(), old
	// No cluster uses up more than one number a microsecond, so the time in microseconds is above all in use. JSON's numbers hold it exactly.
	floor := uint64(now.Std().UnixMicro())
	cluster := *old.Cluster()
	cluster.Index = max(cluster.Index+1, present.Index+restorePlans, structs.Index(floor))
	cluster.LastWorkflow = max(cluster.LastWorkflow, present.LastWorkflow)
	cluster.LastCleanup = max(cluster.LastCleanup, present.LastCleanup)
	cluster.LastAllocation = max(cluster.LastAllocation, present.LastAllocation, structs.AllocationID(floor))
	cluster.Paused = true
	cluster.Lineage = cluster.Lineage.Join(present.Lineage)
	cluster.KeyID = present.KeyID
	if keepsTokens(present, old.Cluster()) {
		tokens, cluster.Tokens, cluster.TokensFrom = current, true, present.TokensFrom
	} else if cluster.Tokens {
		cluster.TokensFrom = old.Cluster().Index
	}
	cluster.Raise(present.DataFormat())

	store := NewStore()
	return store, store.Restore(func(put func(structs.Row)) error {
		for row := range old.Rows() {
			if rebased := rebase(row, cluster.Index, now); rebased != nil {
				put(rebased)
			}
		}
		for token := range All[*structs.Token](tokens.Reader) {
			put(token)
		}
		put(&cluster)
		put(&structs.Version{Scope: structs.ScopeDeletions, Index: cluster.Index})
		return nil
	})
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

// rebase returns a row of the backup as it is to be restored, or nil to leave it out.
func rebase(row structs.Row, index structs.Index, now structs.Time) structs.Row {
	switch r := row.(type) {
	case *structs.BackupPart, *structs.Token:
		return nil
	case *structs.Version:
		return &structs.Version{Scope: r.Scope, Index: index}
	case *structs.Allocation:
		allocation := *r
		allocation.Restored, allocation.Index = true, index
		return &allocation
	case *structs.Node:
		node := *r
		node.Registered = index
		if node.Connected() {
			node.Status, node.Since = structs.NodeDisconnected, now
		}
		return &node
	}
	return row
}
