// Package network simulates partitions and bad links between a test's processes, without root. Network.Proxy puts a proxy in
// front of each port. Network.Partition has the proxies stop the traffic between two hosts, and Network.Degrade has them slow it or lose some.
//
// A server advertises one address, so everyone who dials it shares one proxy. The proxy finds out who is dialling from
// the process that owns the source port for TCP, and from the source port itself for UDP.
package network

import (
	"context"
	"sync"
	"time"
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

// Quality says how a link that is not cut treats its traffic. The zero value is a perfect link.
type Quality struct {
	// Delay is added to each direction.
	Delay time.Duration
	// BitsPerSecond, if set, is shared by all connections in one direction.
	BitsPerSecond int
	// Loss is the chance that a datagram is lost, and that a piece of a connection's data is late as if TCP had sent it again.
	Loss float64
	// Breakage is the chance that a piece of a connection's data resets the connection instead of arriving.
	Breakage float64
}

// Network is a set of named hosts, with a link between each two.
type Network struct {
	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	mu sync.Mutex
	// processes has the process ID of each host, and senders has the host of each UDP address.
	processes map[string]int
	senders   map[string]string
	// faults has only the links that are cut or degraded.
	faults map[link]condition
	// changed is closed and replaced whenever faults changes.
	changed chan struct{}
}

// link is one direction between two hosts.
type link struct{ from, to string }

type condition struct {
	mode Mode
	Quality
	// busyUntil is when a throttled link will have sent all that it was given.
	busyUntil time.Time
}

// New returns a network without faults.
func New() *Network {
	n := &Network{processes: map[string]int{}, senders: map[string]string{}, faults: map[link]condition{}, changed: make(chan struct{})}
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
	n.alter(bothWays(host, others), func(c *condition) { c.mode = mode })
}

// Mute drops what one host sends to another. The other direction stays as it is, but no new connection opens.
func (n *Network) Mute(from, to string) {
	n.alter([]link{{from, to}}, func(c *condition) { c.mode = Drop })
}

// Degrade sets the quality of the links between a host and the others, in both directions.
func (n *Network) Degrade(quality Quality, host string, others ...string) {
	n.alter(bothWays(host, others), func(c *condition) { c.Quality = quality })
}

func bothWays(host string, others []string) (links []link) {
	for _, other := range others {
		links = append(links, link{host, other}, link{other, host})
	}
	return links
}

func (n *Network) alter(links []link, edit func(*condition)) {
	n.change(func() {
		for _, l := range links {
			if c := n.faults[l]; l.from != l.to {
				edit(&c)
				n.faults[l] = c
			}
		}
	})
}

// Heal makes every link perfect again.
func (n *Network) Heal() { n.change(func() { clear(n.faults) }) }

// change runs edit under the lock, and wakes those who wait for a link to change.
func (n *Network) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	close(n.changed)
	n.changed = make(chan struct{})
}

// conditionOf returns the condition of a link, and a channel that closes when that may have changed.
// find is slow, so it is called only while there is a fault.
func (n *Network) conditionOf(find func() link) (condition, <-chan struct{}) {
	n.mu.Lock()
	healthy, changed := len(n.faults) == 0, n.changed
	n.mu.Unlock()
	if healthy {
		return condition{}, changed
	}
	l := find()
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.faults[l], n.changed
}

// burst is how much idle time a throttled link makes up for, so that a busy machine's late wake-ups do not lower its rate.
const burst = 20 * time.Millisecond

// occupy queues size bytes on a link, and returns when they will have left it.
func (n *Network) occupy(l link, size int) time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.faults[l]
	if c.BitsPerSecond == 0 {
		return time.Now()
	}
	if earliest := time.Now().Add(-burst); c.busyUntil.Before(earliest) {
		c.busyUntil = earliest
	}
	c.busyUntil = c.busyUntil.Add(time.Duration(8*size) * time.Second / time.Duration(c.BitsPerSecond))
	n.faults[l] = c
	return c.busyUntil
}
