package nodes

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// An autoscaled fleet makes nodes that never return. This file bounds what the servers remember of them.

// purgeExcess marks for purging the absent nodes beyond limits.AbsentNodes, and reports whether there were any.
// The longest absent go first, but those that have something to lose by a purge go after all others.
func (r Registry) purgeExcess() bool {
	absent := slices.DeleteFunc(slices.Collect(state.All[*structs.Node](r.Draft.Reader)), func(n *structs.Node) bool { return !n.Absent() })
	excess := len(absent) - limits.AbsentNodes.Max
	if excess <= 0 {
		return false
	}
	spared := r.nodesToSpare(absent)
	slices.SortStableFunc(absent, func(a, b *structs.Node) int {
		return cmp.Or(cmp.Compare(spared[a.ID], spared[b.ID]), cmp.Compare(a.Since, b.Since))
	})
	for _, known := range absent[:excess] {
		node := *known
		node.Purging, r.Cluster.Moving = true, true
		r.Draft.Put(&node)
		if r.Spent() {
			break
		}
	}
	return true
}

// nodesToSpare gives 1 for each node that has claims or another node's keyed artifacts, or is drained for maintenance.
func (r Registry) nodesToSpare(absent []*structs.Node) map[structs.NodeID]int {
	spared := map[structs.NodeID]int{}
	for claim := range state.All[*structs.Claim](r.Draft.Reader) {
		holder, _ := r.Draft.ClaimHolder(claim)
		spared[holder] = 1
	}
	for moved := range state.All[*structs.Relocation](r.Draft.Reader) {
		if moved.Kept {
			spared[moved.To] = 1
		}
	}
	for _, node := range absent {
		if node.Draining && !node.MoveFiles {
			spared[node.ID] = 1
		}
	}
	return spared
}

// keySweepPause is the time between two sweeps. It is less than the week for which a node that has come back stays listed, so no sweep misses a return.
const keySweepPause = 3 * 24 * time.Hour

// SweepKeysLater makes sure that a sweep will come, if there is anything to sweep.
func (r Registry) SweepKeysLater() {
	if r.Cluster.NextKeySweep == 0 && state.First(state.All[*structs.KeyedArtifact](r.Draft.Reader)) != nil {
		r.Cluster.NextKeySweep = r.Now.Add(keySweepPause)
	}
}

// RewindSweep restarts the pause before the next sweep, if the clock has been set back to before it began.
func (r Registry) RewindSweep() {
	r.Cluster.NextKeySweep = min(r.Cluster.NextKeySweep, r.Now.Add(keySweepPause))
}

// SweepKeys forgets the keyed artifacts of nodes that have been purged for limits.OrphanAge. Until then such a node
// may return with its files. A sweep reads every key in bounded plans, so one serves all the purges of several days.
func (r Registry) SweepKeys() {
	c := &r.Cluster
	if c.SweptKey == "" && !r.Due(c.NextKeySweep) {
		r.WakeAt = structs.Earliest(r.WakeAt, c.NextKeySweep)
		return
	}
	if c.SweptKey == "" {
		c.NextKeySweep = 0
	}
	r.More = true
	for {
		row, _ := r.Draft.After(structs.TableKeyedArtifacts, "", c.SweptKey).(*structs.KeyedArtifact)
		if row == nil {
			c.SweptKey = ""
			return
		}
		c.SweptKey = row.Key()
		r.sweepKey(*row)
		r.Work += 4 * planning.ReadWork // The row is on disk.
		if r.Spent() {
			return
		}
	}
}

func (r Registry) sweepKey(row structs.KeyedArtifact) {
	was := row.OrphanedAt
	if held := row.Artifact.Held; r.Draft.Node(r.Draft.Holder(held.Node, held.Allocation)) != nil {
		row.OrphanedAt = 0
	} else if was != 0 && r.Now.Sub(was) >= limits.OrphanAge {
		r.Draft.Delete(&row)
	} else {
		row.OrphanedAt = structs.Earliest(was, r.Now)
		r.SweepKeysLater()
	}
	if row.OrphanedAt != was {
		r.Draft.Put(&row)
	}
}
