package fit

import "github.com/weirflow/weir/structs"

// SharesNetwork reports whether a task with ports would be on the node's own network.
func SharesNetwork(d *structs.Demand, node *structs.Node) bool {
	return d.Ports != nil && (d.HostNetwork || !node.GivesNetworks())
}

// TakenPort returns a port for which the task must wait on a node, or "".
func TakenPort(d *structs.Demand, node *structs.Node) string {
	if SharesNetwork(d, node) {
		for i := range node.Ports {
			if name := node.Ports[i].Blocks(d.Ports); name != "" {
				return name
			}
		}
	}
	return ""
}

// Takes reports whether a node takes the task, room aside. A drain waits for the node's daemons, and they for the tasks
// that must run beside them, so it lets those in.
func Takes(d *structs.Demand, node *structs.Node) bool {
	if d.Near == nil {
		return node.TakesWork()
	}
	return node.Status == structs.NodeReady && !node.Move.Active() && node.ProblemFor(0) == nil
}

// hasSlot lends a task that must run beside a daemon one more slot if the node runs nothing else, since none would ever come free.
func hasSlot(d *structs.Demand, node *structs.Node) bool {
	return node.Tasks < node.MaxTasks || (d.Near != nil && d.Near.Borrows && node.Tasks == node.Daemons)
}
