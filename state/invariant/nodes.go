package invariant

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// checkAllocations holds each live allocation to its step and its node.
func (c *checker) checkAllocations() {
	for a := range state.All[*structs.Allocation](c.Reader) {
		if s := c.Step(a.Workflow, a.Step); s == nil || s.Allocation != a.ID || s.Phase.Finished() {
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

// checkNode holds a node to its allocations, and those to what has become of the node.
func (c *checker) checkNode(node *structs.Node) {
	sweeping := c.Cluster().LostNodes
	if node.Purging && !sweeping {
		c.breach("node %s is purged, but nothing is removing it", node.Name)
	}
	drained, tasks := node.DrainBy != 0 && !c.Has(node.DrainTimer()), 0
	for a := range c.Allocations(node.ID) {
		tasks++
		if cause := node.Forfeits(a); cause != "" && !sweeping {
			c.breach("allocation %s is live, though %s", a.ID, cause)
		}
		if drained && !a.Stop {
			c.breach("allocation %s has no order to stop, though the drain of %s has no timer any more", a.ID, node.Name)
		}
	}
	if node.Tasks != tasks {
		c.breach("node %s counts %d tasks but has %d", node.Name, node.Tasks, tasks)
	}
}
