// Package placement chooses nodes for the tasks that wait for one. Start with Queues.Place.
// docs/operate/placement.md has the rules as users see them.
package placement

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Allocator takes a waiting task out of its queue and tries to start it on a node.
type Allocator func(waiter *structs.Waiter, node *structs.Node, wanted structs.Resources)

// placer hands out the nodes' free room during one pass.
type placer struct {
	*planning.Context
	*Queues
	allocate Allocator
	hosts    []host
	// displaced is set if one reservation replaced another. The tasks that the old one held back need another walk.
	displaced bool
}

// host is a node, with the figures that placer.walk reads for every queue.
type host struct {
	*structs.Node
	takesWork           bool
	freeCPU, freeMemory int64
	// load is the share in use of its slots, CPU or memory, whichever is highest.
	load float64
	reservation
}

func (h *host) update(node *structs.Node) {
	h.Node, h.takesWork = node, node.TakesWork()
	h.freeCPU, h.freeMemory = max(node.Free(structs.ResourceCPU), 0), max(node.Free(structs.ResourceMemory), 0)
	h.load = max(share(int64(node.Tasks), int64(node.MaxTasks)),
		share(node.Used[structs.ResourceCPU], node.Capacity[structs.ResourceCPU]),
		share(node.Used[structs.ResourceMemory], node.Capacity[structs.ResourceMemory]))
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

// hasRoom compares CPU and memory first, which turns most tasks down far more cheaply than fit.HasRoom does.
func (h *host) hasRoom(q *queue) bool {
	return q.cpu <= h.freeCPU && q.memory <= h.freeMemory && (h.takesWork || fit.Takes(q.demand, h.Node)) && fit.HasRoom(q.demand, h.Node) && !fit.Bars(q.demand, h.Node)
}

// Place calls allocate for each waiting task that a node has room for. It runs at the end of every pass,
// so a task is placed in the same plan that made it ready or made room for it.
func (qs *Queues) Place(ctx *planning.Context, allocate Allocator) {
	qs.refresh(ctx.Draft.Reader)
	if ctx.Cluster.Paused || (len(qs.order) == 0 && !ctx.Cluster.Reserving && !ctx.Cluster.Placing) {
		return
	}
	p := placer{Context: ctx, Queues: qs, allocate: allocate}
	p.loadHosts()
	p.pools.dropIfStale(p.hosts, len(p.order))
	finished := p.walk()
	qs.current = nil
	p.Cluster.Placing = !finished || p.displaced
	if p.Cluster.Placing {
		p.More = true
	} else {
		p.reviewReservations()
	}
}

// loadHosts reads the nodes that are ready, or whose reservation must be dropped.
func (p *placer) loadHosts() {
	add := func(node *structs.Node) {
		if node != nil && (node.Status == structs.NodeReady || node.Reservation != nil) {
			p.hosts = append(p.hosts, host{})
			p.hosts[len(p.hosts)-1].update(node)
		}
	}
	if p.shortlist != nil {
		for _, id := range p.shortlist {
			add(p.Draft.Node(id))
		}
		return
	}
	all := 0
	for node := range state.All[*structs.Node](p.Draft.Reader) {
		add(node)
		all++
	}
	// Looking a node up costs about as much as scanning past this many.
	const lookupCost = 4
	if len(p.hosts)*lookupCost < all {
		p.shortlist = make([]structs.NodeID, len(p.hosts))
		for i := range p.hosts {
			p.shortlist[i] = p.hosts[i].ID
		}
	}
}

// walk serves the queues in order, and reports whether it got to the end within the allowance.
// Free room only shrinks during a walk, so a queue that found none is not tried again.
func (p *placer) walk() bool {
	p.loadReservations()
	for at, placedAny := 0, false; at < len(p.order); {
		q := p.order[at]
		p.current = q.head
		h := p.pick(q)
		if h == nil {
			p.claim(q)
			at++
			continue
		}
		if placedAny && p.Spent() {
			return false
		}
		placedAny = true
		p.placeHead(q, h)
		// This queue's next head sorts later. But if another queue has changed too, as after a failure, it may sort earlier.
		if changed := p.refresh(p.Draft.Reader); changed > 1 {
			at = 0
			p.loadReservations()
		}
	}
	return true
}

// pick returns the cheapest host that may take a queue's head now, or nil.
func (p *placer) pick(q *queue) *host {
	pool := p.pools.poolFor(q, p.hosts)
	// The pool's figures leave out a full or draining host, which may still take a task that must run beside a daemon.
	if (q.cpu > pool.maxCPU || q.memory > pool.maxMemory) && q.demand.Near == nil {
		return nil
	}
	var best choice
	for _, i := range pool.hosts {
		if h := &p.hosts[i]; h.hasRoom(q) {
			p.storeThreatenedClaim(h, q)
			if !p.reservedAgainst(h, q) {
				best.consider(q, h, h.costFor(q.head.Image))
			}
		}
	}
	return best.host
}

// choice is the cheapest host so far. A host that is the task's last resort loses to all others.
type choice struct {
	host       *host
	cost       float64
	lastResort bool
}

func (c *choice) consider(q *queue, h *host, cost float64) {
	lastResort := fit.Shuns(q.demand, h.Node)
	if c.host == nil || (c.lastResort && !lastResort) || (c.lastResort == lastResort && cost < c.cost) {
		*c = choice{h, cost, lastResort}
	}
}

func (p *placer) placeHead(q *queue, h *host) {
	p.Cluster.Round = max(p.Cluster.Round, q.head.Round)
	p.Touch(q.head.Queue)
	p.allocate(q.head, h.Node, q.demand.Resources)
	h.update(p.Draft.Node(h.ID))
	p.endReservation(q)
	p.pools.invalidate()
}

// CheckDevices refuses a task that asks for too many devices of one kind.
func CheckDevices(wanted structs.Resources) error {
	for _, name := range wanted.Devices() {
		if err := limits.TaskDevices.Check("the number of "+name, int(wanted[name])); err != nil {
			return err
		}
	}
	return nil
}

// FreeDevices returns, for each kind of device wanted, the lowest indexes that no allocation on a node uses.
func FreeDevices(r state.Reader, node structs.NodeID, wanted structs.Resources) (devices map[string][]int) {
	for _, name := range wanted.Devices() {
		taken := map[int]bool{}
		for allocation := range r.Allocations(node) {
			for _, index := range allocation.Devices[name] {
				taken[index] = true
			}
		}
		if devices == nil {
			devices = map[string][]int{}
		}
		for index := 0; int64(len(devices[name])) < wanted[name]; index++ {
			if !taken[index] {
				devices[name] = append(devices[name], index)
			}
		}
	}
	return devices
}
