package placement

import (
	"encoding/binary"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// queue holds the waiting tasks that have the same demand, so only its head needs to be looked at.
type queue struct {
	head   *structs.Waiter
	demand *structs.Demand
	// cpu and memory are copied from the demand, to save a map lookup for each node.
	cpu, memory int64
	// pool is the nodes that suit the demand, or nil until placer.walk first needs it.
	pool *pool
}

// Queues caches the queues for nodes between passes, in the order of their heads. Every task may have a demand
// of its own, and reading thousands of queues in each pass would cost far more than the rest of the pass.
type Queues struct {
	order  []*queue
	byName map[structs.Queue]*queue
	// touched are the queues whose heads must be read again. Since they are read from the draft, a rollback does no harm.
	touched map[structs.Queue]bool
	pools   pools
	current *structs.Waiter
	// shortlist, unless nil, has all the nodes that may be ready. It is kept while most are not, as in an autoscaled fleet.
	shortlist []structs.NodeID
}

// NodeRegistered must be called whenever a node registers, which is the only way to become ready.
func (qs *Queues) NodeRegistered() { qs.shortlist = nil }

// Current returns the task that Place was looking at when it panicked, or nil.
func (qs *Queues) Current() *structs.Waiter { return qs.current }

func LoadQueues(r state.Reader) *Queues {
	qs := &Queues{byName: map[structs.Queue]*queue{}, touched: map[structs.Queue]bool{}}
	for head := range r.NodeQueueHeads() {
		qs.Touch(head.Queue)
	}
	return qs
}

// Touch must be called whenever a waiter joins or leaves a queue. It ignores queues that are not for nodes.
func (qs *Queues) Touch(name structs.Queue) {
	if name.Kind.ForNode() {
		qs.touched[name] = true
	}
}

// Pinned returns the heads of the queues whose demands depend on a claim or a daemon.
func (qs *Queues) Pinned(r state.Reader) (heads []*structs.Waiter) {
	qs.refresh(r)
	for _, q := range qs.order {
		if q.demand.Pin != nil || q.demand.Near != nil || q.demand.Clashes != nil {
			heads = append(heads, q.head)
		}
	}
	return heads
}

// refresh reads the heads of the touched queues, and returns how many queues those were.
func (qs *Queues) refresh(r state.Reader) int {
	n := len(qs.touched)
	// Remove all old heads first. A task that changes queues keeps its rank, so its new queue would tie with its old one.
	for name := range qs.touched {
		if q := qs.byName[name]; q != nil {
			at := qs.position(q.head)
			qs.order = slices.Delete(qs.order, at, at+1)
		}
	}
	for name := range qs.touched {
		q, head := qs.byName[name], state.First(r.Waiters(name))
		if head == nil {
			delete(qs.byName, name)
			continue
		}
		if q == nil {
			demand := name.Demand()
			q = &queue{demand: demand, cpu: demand.Resources[structs.ResourceCPU], memory: demand.Resources[structs.ResourceMemory]}
			qs.byName[name] = q
		}
		q.head = head
		qs.order = slices.Insert(qs.order, qs.position(head), q)
	}
	if n > 0 {
		qs.touched = map[structs.Queue]bool{} // A map that was once large stays slow to range over after clear.
	}
	return n
}

func (qs *Queues) position(head *structs.Waiter) int {
	at, _ := slices.BinarySearchFunc(qs.order, head, func(q *queue, head *structs.Waiter) int { return q.head.Compare(head) })
	return at
}

// pool is the hosts that suit a queue's demand, whether or not they take work now. Thousands of queues share
// a few pools, so a walk turns most queues down without looking at any node.
type pool struct {
	// hosts are indexes into placer.hosts. They are valid while epoch is that of the pools.
	hosts []int
	epoch int
	// maxCPU and maxMemory are the most that is free on any host with a free slot, or -1. claimable is set if a queue
	// may still claim one of the hosts. All three are valid while version is that of the pools.
	maxCPU, maxMemory int64
	claimable         bool
	version           int
}

// pools caches each pool under the list of its hosts.
type pools struct {
	byHosts       map[string]*pool
	registrations []registration
	// epoch rises when the cache is dropped, and version when a host's room or claim changes.
	epoch, version int
}

type registration struct {
	node     structs.NodeID
	index    structs.Index
	disabled structs.Abilities
}

// dropIfStale empties the cache if most pools are out of use, or if the registrations have changed.
// What a node suits changes only when it registers, or when a driver fails or recovers.
func (ps *pools) dropIfStale(hosts []host, queues int) {
	const spare = 64
	same := slices.EqualFunc(ps.registrations, hosts, func(r registration, h host) bool { return r == registration{h.ID, h.Registered, h.Disabled()} })
	if same && ps.byHosts != nil && len(ps.byHosts) <= 2*queues+spare {
		return
	}
	ps.byHosts, ps.registrations = map[string]*pool{}, nil
	ps.epoch++
	for _, h := range hosts {
		ps.registrations = append(ps.registrations, registration{h.ID, h.Registered, h.Disabled()})
	}
}

// invalidate has every pool work out its figures again when it is next used.
func (ps *pools) invalidate() { ps.version++ }

// poolFor brings a queue's pool up to date, and returns it.
func (ps *pools) poolFor(q *queue, hosts []host) *pool {
	if q.pool == nil || q.pool.epoch != ps.epoch {
		q.pool = ps.find(q.demand, hosts)
	}
	p := q.pool
	if p.version != ps.version {
		*p = pool{hosts: p.hosts, epoch: p.epoch, maxCPU: -1, maxMemory: -1, version: ps.version}
		for _, i := range p.hosts {
			h := &hosts[i]
			p.claimable = p.claimable || (h.takesWork && h.poolClaim == nil)
			if h.takesWork && h.Tasks < h.MaxTasks {
				p.maxCPU, p.maxMemory = max(p.maxCPU, h.freeCPU), max(p.maxMemory, h.freeMemory)
			}
		}
	}
	return p
}

// find leaves in the hosts that the demand bars, or each set of those would have a pool of its own.
func (ps *pools) find(demand *structs.Demand, hosts []host) *pool {
	demand = new(*demand)
	demand.Barred = nil
	var suited []int
	var key []byte
	for i := range hosts {
		if fit.Suits(demand, hosts[i].Node) {
			suited, key = append(suited, i), binary.AppendUvarint(key, uint64(i))
		}
	}
	if ps.byHosts[string(key)] == nil {
		ps.byHosts[string(key)] = &pool{hosts: suited, epoch: ps.epoch}
	}
	return ps.byHosts[string(key)]
}
