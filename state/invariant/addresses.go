package invariant

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/structs"
)

// checkPorts checks a node's daemons and ports against those counted from its allocations, and that no two of these may collide.
func (c *checker) checkPorts(node, counted *structs.Node) {
	lacks := func(p structs.Ports) bool {
		i := slices.IndexFunc(node.Ports, p.Same)
		return i < 0 || node.Ports[i].Others != p.Others
	}
	if node.Daemons != counted.Daemons || len(node.Ports) != len(counted.Ports) || slices.ContainsFunc(counted.Ports, lacks) {
		c.breach("node %s counts %d daemons and the ports %v, but has %d and %v", node.Name, node.Daemons, node.Ports, counted.Daemons, counted.Ports)
	}
	for i := range counted.Ports {
		// Ports that are held twice must not block themselves. A daemon's users keep its ports, and declare none.
		for j := range i + min(counted.Ports[i].Others, 1) {
			a, b := &counted.Ports[i], &counted.Ports[j]
			if port := a.Blocks(b); port != "" && b.Blocks(a) != "" {
				c.breach("%s of node %s is given twice", structs.DescribePort(port), node.Name)
			}
			if port := cmp.Or(a.Clash(b), b.Clash(a)); port != "" {
				c.breach("a daemon on node %s has the port %s of a task that it serves", node.Name, port)
			}
		}
	}
}

// takesDaemonPorts reports whether a step is a daemon that waits for ports or has them. It may have given back its slot meanwhile.
func (w *workflowChecker) takesDaemonPorts(s *structs.Step) bool {
	if s.Waiter != nil {
		ports := s.Waiter.Queue.Demand().Ports
		return ports != nil && ports.Daemon
	}
	allocation := w.Allocation(s.Node, s.Allocation)
	return allocation != nil && allocation.Daemon
}
