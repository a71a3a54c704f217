package gossip

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/hashicorp/serf/serf"
)

// Member is what a server says of itself in gossip.
type Member struct {
	ID, Name, Version string
	RPCAddr, SerfAddr string
	// Cluster is the ID of its cluster, or empty if it has none yet. Expect is its -bootstrap-expect.
	Cluster string
	Expect  int
	// Format is the newest stored format that it reads.
	Format int
	Alive  bool
}

func (m Member) tags() map[string]string {
	return map[string]string{
		"name": m.Name, "version": m.Version, "rpc": m.RPCAddr, "cluster": m.Cluster,
		"expect": strconv.Itoa(m.Expect), "format": strconv.Itoa(m.Format),
	}
}

func memberOf(m serf.Member) Member {
	// A tag that is absent or no number reads as zero.
	expect, _ := strconv.Atoi(m.Tags["expect"])
	format, _ := strconv.Atoi(m.Tags["format"])
	return Member{
		ID: m.Name, Name: m.Tags["name"], Version: m.Tags["version"], RPCAddr: m.Tags["rpc"],
		SerfAddr: net.JoinHostPort(m.Addr.String(), strconv.Itoa(int(m.Port))),
		Cluster:  m.Tags["cluster"], Expect: expect, Format: format,
		// No server leaves by itself, so one that is "leaving" was forgotten while it still answered.
		// It counts as alive, because Serf sends no event when it refutes that.
		Alive: m.Status == serf.StatusAlive || m.Status == serf.StatusLeaving,
	}
}

// Roster lists the servers that gossip has heard of. It is cheap to read. The zero value is empty.
type Roster struct{ members atomic.Pointer[[]Member] }

// All returns the servers, sorted by ID. The caller must not change the list.
func (r *Roster) All() []Member {
	if members := r.members.Load(); members != nil {
		return *members
	}
	return nil
}

// Alive returns the servers that answer, sorted by ID.
func (r *Roster) Alive() []Member {
	return slices.DeleteFunc(slices.Clone(r.All()), func(m Member) bool { return !m.Alive })
}

// Find returns the zero Member for an unknown ID.
func (r *Roster) Find(id string) Member {
	for _, m := range r.All() {
		if m.ID == id {
			return m
		}
	}
	return Member{}
}

// unforgotten converts Serf's members, except those that Forget has removed.
func unforgotten(all []serf.Member) (members []Member) {
	for _, m := range all {
		if m.Status != serf.StatusLeft {
			members = append(members, memberOf(m))
		}
	}
	return members
}

func (r *Roster) set(all []serf.Member) {
	members := unforgotten(all)
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	r.members.Store(&members)
}
