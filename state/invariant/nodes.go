package invariant

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// checkAllocations checks that each live allocation has its step and its node.
func (c *checker) checkAllocations() {
	for a := range state.All[*structs.Allocation](c.Reader) {
		if s := c.Step(a.Workflow, a.Step); s == nil || s.Allocation != a.ID || s.ShownPhase().Finished() {
			c.breach("allocation %s is live but is not the current one of an unfinished step", a.ID)
		}
		if a.ID > c.Cluster().LastAllocation {
			c.breach("allocation %s has an ID that may be given out again", a.ID)
		}
		if c.Node(a.Node) == nil {
			c.breach("allocation %s is on the unknown node %s", a.ID, a.Node)
		}
	}
}

// checkNode checks a node's counters against its allocations, and that a lost, purged or drained node's allocations are being ended.
func (c *checker) checkNode(node *structs.Node) {
	sweeping := c.Cluster().LostNodes
	if node.Purging && !sweeping {
		c.breach("node %s is purged, but nothing is removing it", node.Name)
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(node.Images))); len(distinct) != len(node.Images) || len(distinct) > limits.NodeImages.Max {
		c.breach("node %s has too many images, or one twice: %v", node.Name, node.Images)
	}
	drained := node.DrainBy != 0 && !c.Has(node.DrainTimer())
	var counted structs.Node
	given := map[device]bool{}
	for a := range c.Allocations(node.ID) {
		counted.Count(a, 1)
		c.checkCapacity(node, a)
		c.checkHealth(node, a)
		c.checkDevices(node, a, given)
		if cause := node.Forfeits(a); cause != "" && !sweeping {
			c.breach("allocation %s is live, though %s", a.ID, cause)
		}
		if drained && !a.Stop {
			c.breach("allocation %s has no order to stop, though the drain of %s has no timer any more", a.ID, node.Name)
		}
	}
	c.checkPorts(node, &counted)
	if node.Tasks != counted.Tasks || !maps.Equal(node.Used, counted.Used) {
		c.breach("node %s counts %d tasks that use %v, but has %d that use %v", node.Name, node.Tasks, node.Used, counted.Tasks, counted.Used)
	}
}

// checkCapacity checks an allocation against its node's capacity and abilities.
// It skips one that was placed before the node last registered, since a node may come back with less.
func (c *checker) checkCapacity(node *structs.Node, a *structs.Allocation) {
	if a.Stop || a.Restored || a.Index < node.Registered {
		return
	}
	for _, name := range (a.Needs &^ node.Offers()).Each {
		c.breach("allocation %s needs the ability %s, which node %s lacks", a.ID, name, node.Name)
	}
	if borrowed := node.Daemons > 0 && node.Tasks-node.Daemons <= 1; node.Tasks > node.MaxTasks && !borrowed {
		c.breach("allocation %s took node %s above its %d tasks", a.ID, node.Name, node.MaxTasks)
	}
	for _, name := range slices.Sorted(maps.Keys(a.Resources)) {
		if node.Free(name) < 0 || slices.ContainsFunc(a.Devices[name], func(index int) bool { return int64(index) >= node.Capacity[name] }) {
			c.breach("allocation %s took node %s above its capacity of %s", a.ID, node.Name, name)
		}
	}
}

// checkHealth finds an allocation that was placed while its node had a problem that bars it.
func (c *checker) checkHealth(node *structs.Node, a *structs.Allocation) {
	for _, problem := range node.Problems {
		if problem.Bars(a.Needs) && a.Index >= problem.Index && !a.Stop && !a.Restored {
			c.breach("allocation %s was placed on node %s, though %s", a.ID, node.Name, problem.Cause)
		}
	}
}

type device struct {
	kind  string
	index int
}

func (c *checker) checkDevices(node *structs.Node, a *structs.Allocation, given map[device]bool) {
	for _, name := range a.Resources.Devices() {
		if int64(len(a.Devices[name])) != a.Resources[name] {
			c.breach("allocation %s has reserved %d %s, but has the devices %v", a.ID, a.Resources[name], name, a.Devices[name])
		}
		for _, index := range a.Devices[name] {
			if given[device{name, index}] {
				c.breach("%s %d of node %s is given twice", name, index, node.Name)
			}
			given[device{name, index}] = true
		}
	}
}

// checkIdleRoom finds a task that waits though a node could take it, and a reservation that serves no task.
func (c *checker) checkIdleRoom() {
	if cluster := c.Cluster(); cluster.Paused || cluster.Placing {
		return
	}
	nodes := slices.Collect(state.All[*structs.Node](c.Reader))
	for head := range c.NodeQueueHeads() {
		demand := head.Queue.Demand()
		if pin := demand.Pin; pin != nil && c.Node(pin.Node) == nil {
			c.breach("step %d of workflow %d waits for the purged node %s", head.Step, head.Workflow, pin.NodeName)
		}
		for _, node := range nodes {
			if fit.Takes(demand, node) && fit.HasRoom(demand, node) && fit.Suits(demand, node) && !c.reservedAgainst(node, head, demand) {
				c.breach("step %d of workflow %d waits for a node, though %s could take it", head.Step, head.Workflow, node.Name)
			}
		}
	}
	reserved := map[structs.Queue]bool{}
	for _, node := range nodes {
		if node.Reservation == nil {
			continue
		}
		queue := node.Reservation.Queue
		if reserved[queue] || !c.Cluster().Reserving || state.First(c.Waiters(queue)) == nil || !node.TakesWork() || !fit.Suits(queue.Demand(), node) {
			c.breach("node %s is kept for a task that has no use for it", node.Name)
		}
		reserved[queue] = true
	}
}

// reservedAgainst reports whether a node is reserved for an earlier task that this waiter would delay.
func (c *checker) reservedAgainst(node *structs.Node, waiter *structs.Waiter, demand *structs.Demand) bool {
	if node.Reservation == nil {
		return false
	}
	first := state.First(c.Waiters(node.Reservation.Queue))
	return first != nil && first.Before(waiter) && fit.Delays(demand, first.Queue.Demand(), node)
}
