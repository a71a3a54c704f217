package state

import "github.com/weirflow/weir/structs"

// restorePlans is more than the plans that it takes to bring a backup to the servers.
const restorePlans = 1 << 20

// Lifted returns an old state as it must be to take the place of the current one. The world has moved on
// since, so indexes and IDs jump past all that it may have seen, nothing that was placed is started, and scheduling is paused.
func Lifted(old, current *View, now structs.Time) (*Store, error) {
	present, tokens := current.Cluster(), old
	// No cluster gives out a number a microsecond, so this is above any that one of them has. JSON's numbers hold it exactly.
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
			row = lift(row, cluster.Index, now)
			if row != nil {
				put(row)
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

// keepsTokens reports whether a cluster's tokens outlast a restore, which must neither open it, nor bring back
// a token that was revoked, nor hand it to the admins of another.
func keepsTokens(present, backup *structs.Cluster) bool {
	switch {
	case !present.Tokens || !backup.Tokens:
		return present.Tokens
	case present.Lineage.Meets(backup.Lineage):
		// A later backup knows more than the one that the tokens came from.
		return present.TokensFrom == 0 || backup.Index < present.TokensFrom
	default:
		// New servers take over another cluster's tokens. Until they are resumed, the first backup may prove to be the wrong one.
		isNew := present.LastWorkflow == 0 || present.TokensFrom != 0 && present.Paused
		return !isNew
	}
}

func lift(row structs.Row, index structs.Index, now structs.Time) structs.Row {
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
