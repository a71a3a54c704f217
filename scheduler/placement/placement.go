package placement

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// host is a node as placement sees it.
type host struct {
	*structs.Node
	// open is set if it takes work. cpu and memory are what is free, and load the fullest share of its slots, CPU and memory.
	open        bool
	cpu, memory int64
	load        float64
	keeping
}

func (h *host) update(node *structs.Node) {
	h.Node, h.open = node, node.TakesWork()
	h.cpu, h.memory = max(node.Free(structs.ResourceCPU), 0), max(node.Free(structs.ResourceMemory), 0)
	h.load = max(share(int64(node.Tasks), int64(node.MaxTasks)),
		share(node.Used[structs.ResourceCPU], node.Capacity[structs.ResourceCPU]),
		share(node.Used[structs.ResourceMemory], node.Capacity[structs.ResourceMemory]))
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

// hasRoom turns most tasks down by the first tests, which the last one repeats.
func (h *host) hasRoom(l *line) bool {
	return l.cpu <= h.cpu && l.memory <= h.memory && h.open && fit.HasRoom(l.demand, h.Node)
}

// placer gives out the nodes' room in one pass.
type placer struct {
	*planning.Context
	lines    *Queues
	allocate Allocator
	hosts    []host
	// displaced is set if a reservation gave way to another. A task that only the first held back needs a new walk.
	displaced bool
}

// Allocator takes a waiting task out of its queue, and tries to start it on a node.
type Allocator func(waiter *structs.Waiter, node *structs.Node, wanted structs.Resources)

// Place gives waiting steps the nodes' free room. It runs at the end of every pass, so a task is placed in the plan
// that made it ready or made room for it.
func (ls *Queues) Place(p *planning.Context, allocate Allocator) {
	ls.refresh(p.Draft.Reader)
	if p.Cluster.Paused || (len(ls.order) == 0 && !p.Cluster.Keeping && !p.Cluster.Placing) {
		return
	}
	pl := placer{Context: p, lines: ls, allocate: allocate}
	for node := range state.All[*structs.Node](p.Draft.Reader) {
		pl.hosts = append(pl.hosts, host{})
		pl.hosts[len(pl.hosts)-1].update(node)
	}
	ls.pools.meet(pl.hosts, len(ls.order))
	p.Cluster.Placing = !pl.walk() || pl.displaced
	if !p.Cluster.Placing {
		pl.reviewReservations()
	}
	p.More = p.More || p.Cluster.Placing
}

// walk goes through the lines in order, and reports whether it got to their end. Room only shrinks meanwhile,
// so a line that found none is not asked again.
func (p *placer) walk() bool {
	p.loadReservations()
	for at, placed := 0, false; at < len(p.lines.order); {
		l := p.lines.order[at]
		h := p.pick(l)
		if h == nil {
			p.reserve(l)
			at++
			continue
		}
		if placed && p.Spent() {
			return false
		}
		placed = true
		p.put(l, h)
		// The line's next head sorts later. Any other change, such as a failure's, may have come before.
		if p.lines.refresh(p.Draft.Reader) > 1 {
			at = 0
			p.loadReservations()
		}
	}
	return true
}

// pick returns the least loaded host that may take a line's head now, or nil.
func (p *placer) pick(l *line) *host {
	pool := p.lines.pools.of(l, p.hosts)
	if l.cpu > pool.cpu || l.memory > pool.memory {
		return nil
	}
	var best choice
	for _, i := range pool.hosts {
		if h := &p.hosts[i]; h.hasRoom(l) {
			p.bind(h, l)
			if !p.keptFrom(h, l) {
				best.consider(l, h, h.load)
			}
		}
	}
	return best.host
}

// choice is the host with the least cost so far. One that the task shuns comes after all others.
type choice struct {
	host    *host
	cost    float64
	shunned bool
}

func (c *choice) consider(l *line, h *host, cost float64) {
	if shunned := fit.Shuns(l.demand, h.Node); c.host == nil || (c.shunned && !shunned) || (c.shunned == shunned && cost < c.cost) {
		*c = choice{h, cost, shunned}
	}
}

func (p *placer) put(l *line, h *host) {
	waiter := l.head
	p.Cluster.Round = max(p.Cluster.Round, waiter.Round)
	p.lines.Touch(waiter.Queue)
	p.allocate(waiter, h.Node, l.demand.Resources)
	h.update(p.Draft.Node(h.ID))
	p.endReservation(l)
	p.lines.pools.changed()
}
