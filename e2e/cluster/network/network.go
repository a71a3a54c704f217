// Package network simulates network partitions between a test's processes, without root. Network.Proxy puts a proxy in
// front of each port, and Network.Partition has the proxies stop the traffic between two hosts.
//
// A server advertises one address, so everyone who dials it shares one proxy. The proxy finds out who is dialling from
// the process that owns the source port for TCP, and from the source port itself for UDP.
package network

import (
	"context"
	"sync"
)

// Mode says what a partition does to the traffic of a link.
type Mode string

const (
	intact Mode = ""
	// Drop loses datagrams and stalls connections. A connection goes on if the link is healed in time.
	Drop Mode = "drop"
	// Reset also loses datagrams, but breaks each connection at once.
	Reset Mode = "reset"
)

// Network is a set of named hosts, with a link between each two.
type Network struct {
	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	mu sync.Mutex
	// processes has the process ID of each host, and senders has the host of each UDP address.
	processes  map[string]int
	senders    map[string]string
	partitions map[link]Mode
	// changed is closed and replaced whenever partitions changes.
	changed chan struct{}
}

type link struct{ a, b string }

func between(a, b string) link { return link{min(a, b), max(a, b)} }

// New returns a network without partitions.
func New() *Network {
	n := &Network{processes: map[string]int{}, senders: map[string]string{}, partitions: map[link]Mode{}, changed: make(chan struct{})}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// Close closes every proxy and connection.
func (n *Network) Close() {
	n.cancel()
	n.goroutines.Wait()
}

// Attach tells the proxies that connections from a process come from a host.
func (n *Network) Attach(host string, pid int) { n.change(func() { n.processes[host] = pid }) }

// Partition cuts the links between a host and the others, in both directions.
func (n *Network) Partition(mode Mode, host string, others ...string) {
	n.change(func() {
		for _, other := range others {
			if other != host {
				n.partitions[between(host, other)] = mode
			}
		}
	})
}

// Heal ends every partition.
func (n *Network) Heal() { n.change(func() { clear(n.partitions) }) }

// change runs edit under the lock, and wakes those who wait for a link to change.
func (n *Network) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	close(n.changed)
	n.changed = make(chan struct{})
}

// modeOf returns the mode of a link, and a channel that closes when that may have changed.
// from is slow, so it is called only while there is a partition.
func (n *Network) modeOf(from func() string, to string) (Mode, <-chan struct{}) {
	n.mu.Lock()
	healthy, changed := len(n.partitions) == 0, n.changed
	n.mu.Unlock()
	if healthy {
		return intact, changed
	}
	l := between(from(), to)
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.partitions[l], n.changed
}
