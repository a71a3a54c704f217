package placement

import (
	"encoding/binary"
	"slices"

	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// pool is the nodes that suit a line, whatever their statuses. Thousands of lines share a few pools,
// so a walk turns most lines down without a look at any node.
type pool struct {
	// hosts are positions in the placer's, as of the epoch.
	hosts []int
	epoch int
	// cpu and memory are the most that is free beside a free slot, or -1. unclaimed is set if a line may claim a host.
	// All three are as of the version.
	cpu, memory int64
	unclaimed   bool
	version     int
}

// pools caches the pools by their hosts.
type pools struct {
	byHosts map[string]*pool
	// epoch counts the changes of the registrations, and version those of the hosts' room and claims.
	registrations  []registration
	epoch, version int
}

type registration struct {
	node  structs.NodeID
	index structs.Index
}

// meet starts afresh if the nodes have changed, which they do only by registering, or if most pools are out of use.
func (ps *pools) meet(hosts []host, lines int) {
	const spare = 64
	if ps.byHosts != nil && len(ps.byHosts) <= 2*lines+spare &&
		slices.EqualFunc(ps.registrations, hosts, func(r registration, h host) bool { return r == registration{h.ID, h.Registered} }) {
		return
	}
	ps.byHosts, ps.registrations, ps.epoch = map[string]*pool{}, nil, ps.epoch+1
	for _, h := range hosts {
		ps.registrations = append(ps.registrations, registration{h.ID, h.Registered})
	}
}

func (ps *pools) changed() { ps.version++ }

// of brings a line's pool up to date, and returns it.
func (ps *pools) of(l *line, hosts []host) *pool {
	if l.pool == nil || l.pool.epoch != ps.epoch {
		l.pool = ps.find(l.demand, hosts)
	}
	p := l.pool
	if p.version != ps.version {
		p.cpu, p.memory, p.unclaimed, p.version = -1, -1, false, ps.version
		for _, i := range p.hosts {
			h := &hosts[i]
			p.unclaimed = p.unclaimed || (h.open && h.instead == nil)
			if h.open && h.Tasks < h.MaxTasks {
				p.cpu, p.memory = max(p.cpu, h.cpu), max(p.memory, h.memory)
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
