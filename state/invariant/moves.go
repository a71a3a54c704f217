package invariant

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// checkMove checks that the two nodes of a copy agree, that its files cannot change, and that no clean-up is held back for nothing.
func (c *checker) checkMove(node *structs.Node) {
	move, settled := node.Move, !c.Cluster().Moving
	if from := c.Node(node.Receiving); node.Receiving != "" && (from == nil || !from.Move.Active() || from.Move.To != node.ID) {
		c.breach("node %s receives from a node that sends it nothing", node.Name)
	}
	if move.Active() {
		if to := c.Node(move.To); to == nil || to.Receiving != node.ID {
			c.breach("node %s moves its files to a node that does not receive them", node.Name)
		}
		if node.Tasks > 0 || node.Receiving != "" {
			c.breach("node %s has tasks, or receives files, while its own files move", node.Name)
		}
	}
	if settled && (node.WantsMove() != (move != nil) || move.Active() != move.Copying()) {
		c.breach("the move of node %s lags behind its drain, and nothing is advancing it", node.Name)
	}
	for cleanup := range c.Cleanups(node.ID) {
		if cleanup.HeldBack() && !move.Active() {
			c.breach("clean-up %d is held back, though node %s is not moving its files", cleanup.ID, node.Name)
		}
		if !cleanup.HeldBack() && move.Copying() && move.Ordered != 0 {
			c.breach("clean-up %d may remove files that node %s is sending", cleanup.ID, node.Name)
		}
	}
}

// checkRelocations checks that no relocation covers a task that is live or yet to come, and that none is needless.
func (c *checker) checkRelocations() {
	var previous structs.Relocation
	for row := range state.All[*structs.Relocation](c.Reader) {
		if live := state.First(c.Allocations(row.Node)); row.UpTo > c.Cluster().LastAllocation || (live != nil && live.ID <= row.UpTo) {
			c.breach("the files of node %s have moved up to allocation %s, which covers tasks that have not ended", row.Node, row.UpTo)
		}
		if (previous.Node == row.Node && previous.To == row.To) || (row.To == row.Node && c.Relocation(row.Node, row.UpTo+1) == nil) {
			c.breach("the relocation of node %s up to allocation %s is needless", row.Node, row.UpTo)
		}
		previous = *row
	}
}
