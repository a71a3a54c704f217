package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// A stream of small tasks could keep a large one waiting for ever. So a queue that finds no room claims a host, and
// later tasks may not use the room that it needs there. A claim lasts for one walk. It is stored, as a reservation,
// only when a later task could take that room, so a cluster that is simply full writes nothing.

// A reservation lapses after a timeout, which lets in any task that a long-running one on the host may be waiting for.
// The timeout doubles with each lapse, so that in the end it outlasts tasks of any length.
const (
	firstTimeout = 5 * time.Minute
	maxDoublings = 20
)

// reservation says for which queue a host saves its room.
type reservation struct {
	// reservedFor is the queue of the host's stored reservation, if that still applies.
	reservedFor *queue
	// claimedBy is the queue whose claim on the host is not stored yet.
	claimedBy *queue
	// poolClaim is set on every host of a pool once a queue has claimed one of them, and points at the claimed host.
	poolClaim *host
}

func (p *placer) loadReservations() {
	p.pools.invalidate()
	for i := range p.hosts {
		h := &p.hosts[i]
		h.reservation = reservation{}
		if h.Reservation != nil && h.takesWork {
			if q := p.byName[h.Reservation.Queue]; q != nil && fit.Suits(q.demand, h.Node) && q.hasPorts(h) {
				h.reservedFor = q
			}
		}
	}
}

// reservedAgainst reports whether a stored reservation keeps a queue's head off a host.
func (p *placer) reservedAgainst(h *host, q *queue) bool {
	first := h.reservedFor
	return first != nil && !p.hasLapsed(h.Reservation) && first.head.Before(q.head) && fit.Delays(q.demand, first.demand, h.Node)
}

// storeThreatenedClaim turns a claim into a reservation if q would delay the claimant by taking room on h.
func (p *placer) storeThreatenedClaim(h *host, q *queue) {
	if claimed := h.poolClaim; claimed != nil && claimed.claimedBy != nil && fit.Delays(q.demand, claimed.claimedBy.demand, h.Node) {
		p.displaced = p.displaced || claimed.reservedFor != nil
		p.setReservation(claimed, claimed.claimedBy, 0)
		claimed.claimedBy = nil
	}
}

// claim has a queue that found no room claim the host that is closest to having it. No later queue may claim
// another host of the same pool, so all but one of a pool's hosts stay in use.
func (p *placer) claim(q *queue) {
	// A task that needs only a slot cannot starve: it gets the next free one when its turn comes.
	if !q.pool.claimable || len(q.demand.Resources) == 0 {
		return
	}
	var claimed *host
	for _, i := range q.pool.hosts {
		if p.hosts[i].reservedFor == q {
			claimed = &p.hosts[i]
		}
	}
	if claimed == nil {
		claimed = p.cheapest(q, func(h *host) bool { return h.poolClaim == nil && q.hasPorts(h) }, q.shortfall)
		if claimed == nil {
			return // It is barred from all that are left, or waits for their ports.
		}
		claimed.claimedBy = q
	}
	for _, i := range q.pool.hosts {
		p.hosts[i].poolClaim = cmp.Or(p.hosts[i].poolClaim, claimed)
	}
	p.pools.invalidate()
}

// hasPorts reports whether a queue's ports are free on a host. Until they are, saving room there would only hold up other tasks,
// and among them those that the ports' holder waits for.
func (q *queue) hasPorts(h *host) bool { return fit.TakenPort(q.demand, h.Node) == "" }

// cheapest returns the host with the least cost among the eligible ones of a queue's pool that take work, or nil.
func (p *placer) cheapest(q *queue, eligible func(*host) bool, cost func(*host) float64) *host {
	var best choice
	for _, i := range q.pool.hosts {
		if h := &p.hosts[i]; h.takesWork && eligible(h) && !fit.Bars(q.demand, h.Node) {
			best.consider(q, h, cost(h))
		}
	}
	return best.host
}

// shortfall is the largest share of any requested resource that a host lacks.
func (q *queue) shortfall(h *host) (most float64) {
	for name, amount := range q.demand.Resources {
		most = max(most, share(amount-h.Free(name), amount))
	}
	return most
}

// endReservation frees the host that was reserved for a queue whose head has left. The next head must claim its own.
func (p *placer) endReservation(q *queue) {
	for _, i := range q.pool.hosts {
		if h := &p.hosts[i]; h.reservedFor == q {
			p.setReservation(h, nil, 0)
		}
	}
}

// reviewReservations drops the reservations that no longer apply, and renews those that have lapsed.
// It runs only after a complete walk, so a lapse has let in every task that fitted.
func (p *placer) reviewReservations() {
	for i := range p.hosts {
		if h := &p.hosts[i]; h.reservedFor == nil && h.Reservation != nil {
			p.setReservation(h, nil, 0)
		} else if h.reservedFor != nil && p.hasLapsed(h.Reservation) {
			p.renew(h)
		}
	}
	p.Cluster.Reserving = false
	for i := range p.hosts {
		if kept := p.hosts[i].Reservation; kept != nil {
			p.Cluster.Reserving = true
			p.WakeAt = structs.Earliest(p.WakeAt, kept.Until)
		}
	}
}

// renew moves a lapsed reservation to where the tasks in its way are youngest, since what has run long tends to run on.
func (p *placer) renew(old *host) {
	q, lapses := old.reservedFor, old.Reservation.Lapses+1
	p.setReservation(old, nil, 0)
	age := func(h *host) float64 { return -float64(p.oldestInTheWay(q, h)) } // Allocation IDs rise with time.
	p.setReservation(p.cheapest(q, func(h *host) bool { return h.reservedFor == nil }, age), q, lapses)
}

// oldestInTheWay supposes that a host's allocations end youngest first, and returns the one whose end makes room for q.
func (p *placer) oldestInTheWay(q *queue, h *host) structs.AllocationID {
	node, oldest := *h.Node, structs.AllocationID(math.MaxUint64)
	for _, allocation := range slices.Backward(slices.Collect(p.Draft.Allocations(h.ID))) {
		if fit.HasRoom(q.demand, &node) {
			break
		}
		node.Count(allocation, -1)
		oldest = allocation.ID
	}
	return oldest
}

// setReservation stores that a host is reserved for a queue, or for none if q is nil.
func (p *placer) setReservation(h *host, q *queue, lapses int) {
	node := *h.Node
	node.Reservation = nil
	if q != nil {
		node.Reservation = &structs.Reservation{Queue: q.head.Queue, Until: p.lapsesAt(lapses), Lapses: lapses}
	}
	p.Draft.Put(&node)
	h.Node, h.reservedFor = &node, q
	p.Cluster.Reserving = true
}

// lapsesAt is when a reservation that is made now lapses.
func (p *placer) lapsesAt(lapses int) structs.Time {
	return p.Now.Add(firstTimeout << min(lapses, maxDoublings))
}

// hasLapsed also holds for a reservation that was made before the clock was set back.
func (p *placer) hasLapsed(r *structs.Reservation) bool {
	return p.Due(r.Until) || r.Until > p.lapsesAt(r.Lapses)
}
