package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// A node is first kept for so long, and after each lapse for twice as long as before. The lapses let in the tasks that
// a long-running one there may be waiting for; the doubling outlasts, in the end, tasks of any length.
const (
	firstPatience = 5 * time.Minute
	mostDoublings = 20
)

// keeping is whom a host saves its room for.
type keeping struct {
	// keeper is the line of its stored reservation, if that still stands.
	keeper *line
	// claimant is a line that found no room in this walk and chose the host. Its claim is stored only when a later task
	// could take room that it wants, so a cluster that is simply full writes none.
	claimant *line
	// instead is the host that the first such line that suits this one has. It may be this one.
	instead *host
}

func (p *placer) loadReservations() {
	p.lines.pools.changed()
	for i := range p.hosts {
		h := &p.hosts[i]
		h.keeping = (keeping{})
		if h.Kept != nil && h.open {
			if l := p.lines.byQueue[h.Kept.Queue]; l != nil && fit.Suits(l.demand, h.Node) {
				h.keeper = l
			}
		}
	}
}

// keptFrom reports whether a stored reservation keeps a line's head off a host.
func (p *placer) keptFrom(h *host, l *line) bool {
	return h.keeper != nil && !p.Due(h.Kept.Until) && h.keeper.head.Before(l.head) && fit.Delays(l.demand, h.keeper.demand, h.Node)
}

// bind stores the claim, if any, that a line would harm by taking a host's room.
func (p *placer) bind(h *host, l *line) {
	if claimed := h.instead; claimed != nil && claimed.claimant != nil && fit.Delays(l.demand, claimed.claimant.demand, h.Node) {
		p.displaced = p.displaced || claimed.keeper != nil
		p.keep(claimed, claimed.claimant, 0)
		claimed.claimant = nil
	}
}

// reserve has a line that found no room claim the host that is closest to having it. Hosts that suit an earlier line
// with a claim are left alone, so of any pool of nodes all but one stay in use.
func (p *placer) reserve(l *line) {
	// One that needs only a slot has the next if it is first.
	if !l.pool.unclaimed || len(l.demand.Resources) == 0 {
		return
	}
	var own *host
	for _, i := range l.pool.hosts {
		if p.hosts[i].keeper == l {
			own = &p.hosts[i]
		}
	}
	if own == nil {
		own = p.nearest(l, func(h *host) bool { return h.instead == nil }, func(h *host) float64 { return shortfall(l, h) })
		own.claimant = l
	}
	for _, i := range l.pool.hosts {
		p.hosts[i].instead = cmp.Or(p.hosts[i].instead, own)
	}
	p.lines.pools.changed()
}

// nearest returns the eligible host with the least distance among those that suit a line and take work, or nil.
func (p *placer) nearest(l *line, eligible func(*host) bool, distance func(*host) float64) *host {
	var best choice
	for _, i := range l.pool.hosts {
		if h := &p.hosts[i]; h.open && eligible(h) {
			best.consider(l, h, distance(h))
		}
	}
	return best.host
}

// shortfall is the largest share of any request that a host lacks.
func shortfall(l *line, h *host) (most float64) {
	for name, amount := range l.demand.Resources {
		most = max(most, share(amount-h.Free(name), amount))
	}
	return most
}

// endReservation frees the host that was kept for a line whose head has left it. The next head must earn its own.
func (p *placer) endReservation(l *line) {
	for _, i := range l.pool.hosts {
		if h := &p.hosts[i]; h.keeper == l {
			p.keep(h, nil, 0)
		}
	}
}

// reviewReservations follows a whole walk, so one that has lapsed has let in all that fitted.
func (p *placer) reviewReservations() {
	for i := range p.hosts {
		if h := &p.hosts[i]; h.keeper == nil && h.Kept != nil {
			p.keep(h, nil, 0)
		}
	}
	for i := range p.hosts {
		if h := &p.hosts[i]; h.keeper != nil && p.Due(h.Kept.Until) {
			p.renew(h)
		}
	}
	p.Cluster.Keeping = false
	for i := range p.hosts {
		if kept := p.hosts[i].Kept; kept != nil {
			p.Cluster.Keeping, p.WakeAt = true, structs.Earliest(p.WakeAt, kept.Until)
		}
	}
}

// renew moves a lapsed reservation to where the tasks in its way are youngest, since what has run long tends to run on.
func (p *placer) renew(old *host) {
	l, lapses := old.keeper, old.Kept.Lapses+1
	p.keep(old, nil, 0)
	next := p.nearest(l, func(h *host) bool { return h.keeper == nil }, func(h *host) float64 { return -float64(p.oldestInTheWay(l, h)) })
	p.keep(next, l, lapses)
}

// oldestInTheWay returns the last of a host's allocations that must end, taking the youngest first, before it has room for a line.
func (p *placer) oldestInTheWay(l *line, h *host) structs.AllocationID {
	node, oldest := *h.Node, structs.AllocationID(math.MaxUint64)
	for _, allocation := range slices.Backward(slices.Collect(p.Draft.Allocations(h.ID))) {
		if fit.HasRoom(l.demand, &node) {
			break
		}
		node.Count(allocation, -1)
		oldest = allocation.ID
	}
	return oldest
}

// keep stores that a host is kept for a line, or with nil for none.
func (p *placer) keep(h *host, l *line, lapses int) {
	node := *h.Node
	node.Kept = nil
	if l != nil {
		node.Kept = &structs.Reservation{Queue: l.head.Queue, Until: p.Now.Add(firstPatience << min(lapses, mostDoublings)), Lapses: lapses}
	}
	p.Draft.Put(&node)
	h.Node, h.keeper, p.Cluster.Keeping = &node, l, true
}
