package network

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/structs"
)

func at(w *Network, port string) string { return net.JoinHostPort(w.Address().String(), port) }

func TestAnAddressLeadsOnlyItsWorkflowToATask(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		// The second Node stands for the supervisor that an upgrade starts.
		upgraded := nodeIn(t, datadir.Slot{Root: n.slot.Root, Number: 1})
		daemon, other := open(t, n, 1), open(t, n, 2)
		answer(t, daemon, ":80", "ours")
		answer(t, other, ":80", "theirs")
		answer(t, daemon, "127.0.0.1:81", "private")
		if n.HasDaemon(t.Context(), 1) || upgraded.HasDaemon(t.Context(), 1) {
			t.Error("a task counts as a daemon before it is published")
		}
		n.Publish(1, daemon.Address())
		for _, from := range []*Node{n, upgraded} {
			w := open(t, from, 1)
			expect(t, w, at(daemon, "80"), "ours?")
			expect(t, w, at(daemon, "81"), refused)
			expect(t, w, at(other, "80"), refused)
			if reply := got(exchange(got(from.Dial(t.Context(), 1, "tcp", at(daemon, "80")))(t), "?"))(t); reply != "ours?" {
				t.Errorf("the supervisor got %q", reply)
			}
			if _, err := from.Dial(t.Context(), 2, "tcp", at(daemon, "80")); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("for another workflow the supervisor got %v", err)
			}
			if !from.HasDaemon(t.Context(), 1) || from.HasDaemon(t.Context(), 2) {
				t.Error("only the first workflow has a daemon")
			}
		}

		w, listener := open(t, n, 1), listen(t, daemon, ":82")
		conn := got(dial(w, "tcp", at(daemon, "82")))(t)
		if from := got(listener.Accept())(t).RemoteAddr(); from.String() != conn.LocalAddr().String() {
			t.Errorf("%s appears as %s", conn.LocalAddr(), from)
		}
	})
}

func TestAHostTaskKeepsTheHostsLoopback(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		daemon, w := open(t, n, 1), got(n.OpenForHost(1))(t)
		answer(t, daemon, ":80", "daemon")
		answer(t, nil, ":80", "host")
		answer(t, nil, ":81", "host")
		answer(t, nil, "127.0.0.53:53", "stub")
		answer(t, w, "127.0.0.1:81", "own")
		for address, want := range map[string]string{
			at(daemon, "80"): "daemon?", "127.0.0.53:53": "stub?", "127.0.0.1:81": "own?", "127.0.0.1:82": refused, linkLocal + ":80": "host?",
		} {
			expect(t, w, address, want)
		}
		if reply := ask(w, "tcp", "127.0.0.1:80"); reply != "host?" {
			t.Errorf("got %q", reply)
		}

		// Servers such as PostgreSQL and Redis trust only clients on the loopback. Some clients bind to it first.
		listener := listen(t, w, "127.0.0.1:83")
		for _, dialer := range []net.Dialer{{Timeout: patience}, {Timeout: patience, LocalAddr: &net.TCPAddr{IP: net.IP{127, 0, 0, 1}}}} {
			got(in(w, func() (net.Conn, error) { return dialer.Dial("tcp", "127.0.0.1:83") }))(t)
			if from := got(listener.Accept())(t).RemoteAddr().(*net.TCPAddr); !from.IP.IsLoopback() {
				t.Errorf("the task's own listener sees %s", from)
			}
		}
	})
}

// With a module such as sit or ipip loaded, the kernel puts links of its own into every new namespace.
func TestTheHubMayHaveLinksAlready(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		n.hub = got(newHub())(t)
		for _, name := range []string{"tunl", "sit", "gre"} {
			check(t, n.hub.links.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name + "0"}, PeerName: name + "1"}))
		}
		answer(t, nil, ":80", "host")
		expect(t, open(t, n, 1), outside+":80", "host?")
	})
}

func TestOnlyAnUntouchedNamespaceIsReused(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		send := func(w *Network, to string) {
			conn := got(dial(w, "udp", to))(t)
			got(conn.Write([]byte("x")))(t)
			conn.Close()
		}
		for use, test := range map[string]struct {
			use             func(*Network)
			mayReuse, wants bool
		}{
			"nothing":         {func(*Network) {}, true, true},
			"a closed socket": {func(w *Network) { listen(t, w, ":80").Close() }, true, true},
			"its settings":    {func(*Network) {}, false, false},
			"a socket left":   {func(w *Network) { listen(t, w, ":80") }, true, false},
			"the loopback":    {func(w *Network) { send(w, "127.0.0.1:80") }, true, false},
			"the way out":     {func(w *Network) { send(w, outside+":80") }, true, false},
			"its address":     {func(w *Network) { n.Publish(1, w.Address()) }, true, false},
		} {
			w := open(t, n, 1)
			test.use(w)
			check(t, w.Close(test.mayReuse))
			_, idle := n.idleAddresses()[w.Address()]
			if idle != test.wants {
				t.Errorf("after a task used %s, reuse is %v", use, idle)
			}
			if idle && n.find(1, w.Address()) != nil {
				t.Error("an idle namespace is still its last workflow's")
			}
		}
	})
}

func (n *Node) idleAddresses() map[netip.Addr]bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	addresses := map[netip.Addr]bool{}
	for _, ns := range n.idle {
		addresses[ns.address] = true
	}
	return addresses
}

func TestNothingIsLeftButABoundedPool(t *testing.T) {
	asBoth(t, func(t *testing.T, n *Node) {
		answer(t, nil, ":80", "host")
		listen(t, nil, ":81")
		check(t, open(t, n, 1).Close(true))
		settled := func() (idle int) {
			eventually(t, "all namespaces are idle", func() bool {
				var all int
				all, idle = n.count()
				return all == idle && all > 0
			})
			return idle
		}
		// What is held apart from the idle namespaces.
		held := func() (files, goroutines int) {
			_, idle := n.count()
			return len(got(os.ReadDir("/proc/self/fd"))(t)) - idle*FilesPerNetwork, runtime.NumGoroutine() - idle
		}
		settled()
		files, goroutines := held()

		var networks []*Network
		addresses := map[netip.Addr]bool{}
		for i := range mostIdleNamespaces + 8 {
			w := open(t, n, structs.WorkflowID(1+i))
			networks, addresses[w.Address()] = append(networks, w), true
			if i < 4 {
				expect(t, w, outside+":80", "host?")
				// Nobody ever closes the far end of this one.
				got(dial(w, "tcp", outside+":81"))(t).Close()
			}
		}
		if len(addresses) != len(networks) {
			t.Errorf("%d tasks have %d addresses", len(networks), len(addresses))
		}
		eventually(t, "the spares are made", func() bool {
			_, idle := n.count()
			return idle >= spareNamespaces
		})
		for _, w := range networks {
			check(t, w.Close(true))
		}
		if idle := settled(); idle != mostIdleNamespaces {
			t.Errorf("%d are idle", idle)
		}
		eventually(t, "the files and goroutines are gone", func() bool {
			nowFiles, nowGoroutines := held()
			return nowFiles <= files && nowGoroutines <= goroutines
		})
	})
}
