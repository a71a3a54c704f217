package placement

import (
	"encoding/binary"
	"slices"

	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// pool is the nodes that suit a queue's demand, whether or not they take work now. Thousands of queues share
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
	node  structs.NodeID
	index structs.Index
}

// dropIfStale empties the cache if most pools are out of use, or if the registrations have changed.
// What a node suits changes only when it registers.
func (ps *pools) dropIfStale(hosts []host, queues int) {
	const spare = 64
	same := slices.EqualFunc(ps.registrations, hosts, func(r registration, h host) bool { return r == registration{h.ID, h.Registered} })
	if same && ps.byHosts != nil && len(ps.byHosts) <= 2*queues+spare {
		return
	}
	ps.byHosts, ps.registrations = map[string]*pool{}, nil
	ps.epoch++
	for _, h := range hosts {
		ps.registrations = append(ps.registrations, registration{h.ID, h.Registered})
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

func (ps *pools) find(demand *structs.Demand, hosts []host) *pool {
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
