// Package network puts proxies in front of the ports of a test's processes, and cuts the links between them. It needs no root.
//
// All who dial a port share its proxy, since a server advertises one address. So the proxy finds out who is dialling:
// for TCP from the process that owns the source port, and for UDP from the source port itself.
package network

import (
	"context"
	"sync"
)

// Cut is what becomes of a link's traffic.
type Cut string

const (
	intact Cut = ""
	// Drop is silence: datagrams are lost, and a connection stands still, to go on if the link is healed in time.
	Drop Cut = "drop"
	// Reset also loses datagrams, but breaks each connection at once.
	Reset Cut = "reset"
)

// Network links hosts, which go by name.
type Network struct {
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup

	mu sync.Mutex
	// processes has each host's process, and senders the host of each UDP address.
	processes map[string]int
	senders   map[string]string
	cuts      map[link]Cut
	// changed closes when cuts does.
	changed chan struct{}
}

type link struct{ a, b string }

func between(a, b string) link { return link{min(a, b), max(a, b)} }

// New returns a network with no cut.
func New() *Network {
	n := &Network{processes: map[string]int{}, senders: map[string]string{}, cuts: map[link]Cut{}, changed: make(chan struct{})}
	n.life, n.end = context.WithCancel(context.Background())
	return n
}

// Close closes every proxy and connection.
func (n *Network) Close() {
	n.end()
	n.tasks.Wait()
}

// Attach makes a process the one that dials for a host.
func (n *Network) Attach(host string, pid int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.processes[host] = pid
}

// Sever cuts the links between a host and others, both ways.
func (n *Network) Sever(how Cut, host string, others ...string) {
	n.change(func() {
		for _, other := range others {
			if other != host {
				n.cuts[between(host, other)] = how
			}
		}
	})
}

// Heal ends every cut.
func (n *Network) Heal() { n.change(func() { clear(n.cuts) }) }

func (n *Network) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	close(n.changed)
	n.changed = make(chan struct{})
}

// state returns a link's cut, and a channel that closes when that may have changed.
// from is slow, so it is called only while something is cut.
func (n *Network) state(from func() string, to string) (Cut, <-chan struct{}) {
	n.mu.Lock()
	whole, changed := len(n.cuts) == 0, n.changed
	n.mu.Unlock()
	if whole {
		return intact, changed
	}
	l := between(from(), to)
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cuts[l], n.changed
}
