package state

import "github.com/weirflow/weir/structs"

// restorePlans is more than the plans that it takes to bring a backup to the servers.
const restorePlans = 1 << 20

// Lifted returns an old state as it must be to take the place of the current one. The world has moved on
// since, so indexes and IDs jump past all that it may have seen, nothing that was placed is started, and scheduling is paused.
func Lifted(old, current *View, now structs.Time) (*Store, error) {
	present, tokens := current.Cluster(), tokensFrom(old, current)
	// No cluster gives out a number a microsecond, so this is above any that one of them has. JSON's numbers hold it exactly.
	floor := uint64(now.Std().UnixMicro())
	cluster := *old.Cluster()
	cluster.Index = max(cluster.Index+1, present.Index+restorePlans, structs.Index(floor))
	cluster.LastWorkflow = max(cluster.LastWorkflow, present.LastWorkflow)
	cluster.LastCleanup = max(cluster.LastCleanup, present.LastCleanup)
	cluster.LastAllocation = max(cluster.LastAllocation, present.LastAllocation, structs.AllocationID(floor))
	cluster.Paused = true
	cluster.Lineage = cluster.Lineage.Join(present.Lineage)
	cluster.Tokens, cluster.KeyID = tokens.Cluster().Tokens, present.KeyID
	cluster.Raise(present.DataFormat())

	store := NewStore()
	return store, store.Restore(func(put func(structs.Row)) error {
		for row := range old.Rows() {
			if row = lift(row, cluster.Index, now); row != nil {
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

// tokensFrom says whose tokens go on. A restore must neither open a cluster nor bring back a token that it has revoked,
// so the old ones count only if the current state has none, or is that of new servers which take over another cluster's.
func tokensFrom(old, current *View) *View {
	was, is := old.Cluster(), current.Cluster()
	if !is.Tokens || was.Tokens && !is.Lineage.Meets(was.Lineage) {
		return old
	}
	return current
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
		if node.Registered = index; node.Connected() {
			node.Status, node.Since = structs.NodeDisconnected, now
		}
		return &node
	}
	return row
}
