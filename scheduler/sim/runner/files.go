package runner

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// The fake nodes keep the names of their files, and move them as the client does. So the simulation can tell that
// the holder of a log or a claim has it, and that in the end no node has anything.

// disk is what a node has: a log for each task that it started, under the allocation's ID, and the folders of claims.
type disk struct {
	files map[string]bool
	// lists has what the node sent or took in, for each move that has not ended.
	lists map[structs.Index][]string
}

// createFiles gives a task that starts its log and its claims. A claim that an earlier task has written to, or that the node may not make, must be there.
func (s *simulation) createFiles(n *node, order *structs.Allocation) {
	names := []string{order.ID.String()}
	for _, volume := range order.Task.Volumes {
		if volume.Claim == "" {
			continue
		}
		if (s.written[volume.Claim] || volume.IfMissing != "") && !n.files[volume.Claim] && s.world.View().Allocation(n.ID, order.ID) != nil {
			s.fail("allocation %s starts on %s, which lacks the files of its claim %s", order.ID, n.Name, volume.Claim)
		}
		names = append(names, volume.Claim)
	}
	for _, name := range names {
		n.files[name], s.written[name] = true, true
	}
}

func (n *node) removeFiles(cleanup *structs.Cleanup) {
	names := slices.Clone(cleanup.Claims)
	for _, id := range cleanup.Allocations {
		names = append(names, id.String())
	}
	if end := cleanup.Move; end != nil {
		if end.Discard {
			names = n.lists[end.ID]
		}
		delete(n.lists, end.ID)
	}
	for _, name := range names {
		delete(n.files, name)
	}
}

// receiveFiles copies a drained node's files, if the node has been ordered to, and reports that or a failure.
func (s *simulation) receiveFiles(n *node) {
	view := s.world.View()
	row := view.MovingTo(n.ID)
	if row == nil || row.Move.Ordered > n.index || s.node(row.ID).connection != connected || s.Chance(s.faults.Slow) {
		return
	}
	from, report := s.node(row.ID), msg.MovedEvent{Node: n.ID, ID: row.Move.ID, Done: true}
	from.lists[report.ID] = slices.Sorted(maps.Keys(from.files))
	for _, name := range from.lists[report.ID] {
		if !n.files[name] {
			n.files[name], n.lists[report.ID] = true, append(n.lists[report.ID], name)
		}
	}
	if s.Chance(s.faults.FullDisk) {
		report.Done, report.Failure = false, "its disk is full"
	}
	s.sendUnreliably(msg.Write{Event: report})
}

// checkFiles requires that the holder of every step's log and of every claim has it.
func (s *simulation) checkFiles() {
	view := s.world.View()
	if state.First(state.All[*structs.Relocation](view.Reader)) == nil {
		return
	}
	require := func(holder structs.NodeID, name string) {
		if s.written[name] && !s.node(holder).files[name] {
			s.fail("%s is the holder of %s, but does not have it", holder, name)
		}
	}
	for step := range state.All[*structs.Step](view.Reader) {
		if step.Allocation != 0 {
			require(view.Holder(step.Node, step.Allocation), step.Allocation.String())
		}
	}
	for claim := range state.All[*structs.Claim](view.Reader) {
		holder, _ := view.ClaimHolder(claim)
		require(holder, claim.Folder)
	}
}

// checkNoFilesLeak requires that no node has files once every workflow is gone. A purge deletes none, so it ends that promise.
func (s *simulation) checkNoFilesLeak() {
	for _, n := range s.nodes {
		if !s.purged && len(n.files)+len(n.lists) > 0 {
			s.fail("every workflow is gone, but %s still has %v and the lists %v", n.Name, slices.Sorted(maps.Keys(n.files)), n.lists)
		}
	}
}

// noteDroppedCleanups notices when the bounds on absent nodes take effect.
func (s *simulation) noteDroppedCleanups() {
	view := s.world.View()
	for node := range state.All[*structs.Node](view.Reader) {
		s.purged = s.purged || node.Purging || node.Absent() && view.Census().Cleanups >= limits.PendingCleanups.Max
	}
}
