package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs"
)

// outTable is a routing table in which the loopback addresses lie behind eth0.
const outTable = 100

// OpenForHost returns a network for a task that runs the host's programs, and needs to reach a task with a network of its own.
// It comes as near to the host's network as it can. TCP and DNS to the loopback reach the host's unless the task listens there itself,
// no address is ruled out, and the task passes for the agent's user as before.
func (n *Node) OpenForHost(workflow structs.WorkflowID) (*Network, error) {
	w, err := n.Open(workflow)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	w.ns.forHost, w.ns.reached = true, true
	n.mu.Unlock()
	if err := w.ns.within(w.ns.routeLoopbackOut); err != nil {
		return nil, errors.Join(fmt.Errorf("joining the task's loopback to the host's: %w", err), w.Close(false))
	}
	return w, nil
}

func (ns *namespace) routeLoopbackOut() error {
	setSysctl("ipv4/conf/eth0/route_localnet", "1")
	setSysctl("ipv4/conf/eth0/accept_local", "1")
	setSysctl("ipv4/conf/eth0/rp_filter", "0")
	setSysctl("ipv4/conf/all/rp_filter", "0")
	loopback := &net.IPNet{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}
	rule := func(priority, table, protocol int, from *net.IPNet, port *netlink.RulePortRange) *netlink.Rule {
		r := netlink.NewRule()
		r.Family, r.Priority, r.Table, r.IPProto, r.Src, r.Dport = unix.AF_INET, priority, table, protocol, from, port
		return r
	}
	return errors.Join(
		ns.links.RouteAdd(&netlink.Route{Table: outTable, LinkIndex: ns.eth0, Dst: loopback, Gw: router.AsSlice(), Src: ns.address.AsSlice()}),
		// A socket that is bound to the loopback stays inside. Those of dialLoopback are, and so are the ones that accept them.
		ns.links.RuleAdd(rule(1, unix.RT_TABLE_LOCAL, 0, loopback, nil)),
		ns.links.RuleAdd(rule(2, outTable, unix.IPPROTO_TCP, nil, nil)),
		ns.links.RuleAdd(rule(3, outTable, unix.IPPROTO_UDP, nil, netlink.NewRulePortRange(dnsPort, dnsPort))),
		// The table of local addresses comes first by default, so its rule moves behind the new ones.
		ns.links.RuleAdd(rule(4, unix.RT_TABLE_LOCAL, 0, nil, nil)),
		ns.links.RuleDel(rule(0, unix.RT_TABLE_LOCAL, 0, nil, nil)),
	)
}

// dialLoopback reaches the task's own listener.
func (ns *namespace) dialLoopback(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	return ns.dial(ctx, net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IP{127, 0, 0, 1}}}, "tcp", to)
}
