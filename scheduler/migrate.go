package scheduler

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// migrations bring the rows of a table from format 1 to the current one. The cluster works meanwhile, so a migration
// also meets rows that are already current, and all other code must cope with rows that are not.
var migrations = map[structs.Table]func(*pass, structs.Row){
	structs.TableCluster:     (*pass).migrateCluster,
	structs.TableWorkflows:   (*pass).migrateWorkflow,
	structs.TableTimers:      (*pass).migrateTimer,
	structs.TableAllocations: (*pass).migrateAllocation,
	structs.TableWaiters:     (*pass).migrateWaiter,
	structs.TableConfigMaps:  (*pass).migrateConfigMap,
}

// migrate carries on with the migration that began when the format was raised, table by table and in key order.
func (p *pass) migrate() { p.walkTables(&p.Cluster.Migrating, &p.Cluster.Migrated, migrations) }

// migrateCluster has the absent nodes and the keys of purged ones looked at, since format 1 bounded neither.
func (p *pass) migrateCluster(structs.Row) {
	p.Cluster.LostNodes = true
	p.nodes.SweepKeysLater()
}

// migrateWaiter moves a task that was queued in format 1, which knew no abilities or ports, to the queue for those that it needs.
func (p *pass) migrateWaiter(row structs.Row) {
	w := row.(*structs.Waiter)
	if !w.Queue.Kind.ForNode() || w.Queue.Demand().Needs != 0 {
		return
	}
	p.transact(w.Workflow, func(tx *txn) {
		// A step that can no longer be rendered is left to fail when it is placed.
		if needs, err := tx.eval().Needs(tx.read(w.Step)); err == nil && needs.Demand.Needs != 0 {
			s := tx.edit(w.Step)
			tx.dequeue(s)
			place, demand := *w, w.Queue.Demand()
			demand.Ports, demand.HostNetwork = needs.Demand.Ports, needs.Demand.HostNetwork
			place.Queue = demand.Queue()
			tx.yieldSlot(s, demand)
			tx.requeue(s, place, needs.Demand.Needs)
		}
	})
}

// migrateAllocation records what format 1 did not of a live task: that it is a daemon, where its address holds, and its ports.
func (p *pass) migrateAllocation(row structs.Row) {
	old := row.(*structs.Allocation)
	if old.Needs != 0 || old.Task == nil || (!old.Task.Daemon && len(old.Task.Containers) == 0) {
		return
	}
	p.transact(old.Workflow, func(tx *txn) {
		allocation, s, node := *old, tx.edit(old.Step), tx.Draft.Node(old.Node)
		allocation.Daemon, s.OwnNetwork = old.Task.Daemon, isOnBridge(s)
		if needs, err := tx.eval().Needs(s); err == nil && s.Driver != "docker" && fit.SharesNetwork(&needs.Demand, node) {
			// Format 1 let two tasks have one port. It then counts as the first one's.
			ports := needs.Demand.Ports
			collides := func(held structs.Ports) bool {
				return cmp.Or(held.Blocks(ports), held.Clash(ports), ports.Clash(&held)) != ""
			}
			if !slices.ContainsFunc(node.Ports, collides) {
				allocation.Ports = []structs.Ports{*ports}
			}
		}
		tx.nodes.Count(old, -1)
		tx.Draft.Put(&allocation)
		tx.nodes.Count(&allocation, 1)
	})
}

// migrateConfigMap has the entries of a cache, which format 1 kept in the ConfigMap, imported into rows.
func (p *pass) migrateConfigMap(row structs.Row) { p.caches.Update(row.(*structs.ConfigMap)) }

// migrateWorkflow runs an empty transaction, since every transaction begins with migrateHeader.
func (p *pass) migrateWorkflow(row structs.Row) {
	p.transact(row.(*structs.Workflow).ID, func(*txn) {})
}

// migrateHeader has a workflow of format 1 indexed when the transaction ends. Format 1 did not record whether an expiry came from
// a ttlStrategy, nor when a workflow moved to the archive.
func (tx *txn) migrateHeader() {
	h := tx.header
	h.Indexed = true
	if h.IsKept() && !h.Archived {
		var source struct{ TTLStrategy *spec.TTLStrategy }
		_ = json.Unmarshal(tx.Draft.Spec(h.ID).Source(), &source) // It was written from a spec.
		h.HasTTL = ttlSeconds(source.TTLStrategy, h.Phase) != nil
	} else if h.IsKept() {
		h.ArchivedAt = tx.estimateArchivedAt()
	}
}

// estimateArchivedAt says when format 1 moved the workflow to the archive. Servers with the default age are taken to have had
// that format's default, so its expiry tells. Of others it is only known that the workflow had finished.
func (tx *txn) estimateArchivedAt() structs.Time {
	const firstDefaultAge = 30 * 24 * time.Hour
	h := tx.header
	if tx.Retention.ArchiveAge != structs.DefaultRetention().ArchiveAge {
		return h.FinishedAt
	}
	return min(max(h.FinishedAt, h.ExpiresAt.Add(-firstDefaultAge)), tx.Now)
}

// migrateTimer turns a timer of format 1 that retires a workflow or forgets a request into an expiry.
func (p *pass) migrateTimer(row structs.Row) {
	switch timer := row.(*structs.Timer); {
	case timer.Request != "":
		p.Draft.Delete(timer)
		p.Draft.Put(&structs.Expiry{At: timer.At, Request: timer.Request})
	case timer.Workflow != 0 && timer.Step == 0:
		p.migrateWorkflow(p.Draft.Workflow(timer.Workflow))
	}
}
