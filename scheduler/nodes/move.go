package nodes

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// A drained node's files move to one receiver, which fetches them by itself and reports when it has synced them all.
// The plan that takes that report makes it their holder (relocations.go). Until then the drained node is, so giving up loses nothing.
//
// The files must not change while they are copied. So the node has no tasks, its earlier clean-ups are done first,
// and later ones are held back. When the copy ends, those go to the node, and after a switch to the receiver too.
// A last clean-up for each of the two says which of them discards its copy.

// AdvanceMoves takes every move as far as the nodes' rows allow. It may take many plans.
func (r Registry) AdvanceMoves() {
	for r.Cluster.Moving {
		r.Cluster.Moving = false
		for _, listed := range slices.Collect(state.All[*structs.Node](r.Draft.Reader)) {
			if listed.Move == nil && !listed.WantsMove() {
				continue
			}
			// A change may let this move or another go further.
			if changed := r.advance(r.Draft.Node(listed.ID)); changed {
				r.Cluster.Moving = true
			}
			if r.Cluster.Moving && r.Spent() {
				return
			}
		}
	}
}

// advance takes one step of a node's move, and reports whether there was one to take.
func (r Registry) advance(node *structs.Node) bool {
	move := *cmp.Or(node.Move, &structs.Move{})
	switch {
	case move.Stage == structs.MoveCopying:
		r.watchCopy(node, &move)
	case move.Active():
		if done := r.finishCopy(node, &move); !done {
			return true
		}
	case !node.WantsMove():
		r.putMove(node.ID, nil)
		return true
	case move.Stage == structs.MoveFreeing:
		if r.Draft.Cleanup(node.ID, move.Freeing) == nil {
			move.Stage = structs.MoveDone
		}
	case move.Stage != structs.MoveDone:
		r.beginCopy(node, &move)
	}
	if reflect.DeepEqual(&move, node.Move) {
		return false
	}
	r.putMove(node.ID, &move)
	return true
}

func (r Registry) putMove(id structs.NodeID, move *structs.Move) {
	node := *r.Draft.Node(id)
	node.Move = move
	r.Draft.Put(&node)
}

func (r Registry) setReceiving(id, from structs.NodeID) {
	node := *r.Draft.Node(id)
	node.Receiving = from
	r.Draft.Put(&node)
}

// beginCopy gives a move its receiver, or records why it has none yet.
func (r Registry) beginCopy(node *structs.Node, move *structs.Move) {
	to, obstacle := r.chooseReceiver(node, move)
	*move = structs.Move{Stage: structs.MoveWaiting, Problem: planning.Clip(obstacle.problem), Failure: move.Failure, Tried: move.Tried, Shortfalls: move.Shortfalls}
	if to != nil {
		move.Shortfall = move.Shortfalls[to.ID]
	}
	switch {
	case node.Tasks > 0 || node.Status == structs.NodeSettling:
		return
	case node.Receiving != "":
		return // That copy must end first, or what the node is to discard would be sent on.
	case to == nil:
		move.Stage = obstacle.stage
	case to.Receiving != "":
		move.Problem = to.Name + " is still receiving from " + r.Draft.Node(to.Receiving).Name
	default:
		move.Stage, move.To, move.ToName = structs.MoveCopying, to.ID, to.Name
		move.ID, move.UpTo, move.LastCleanup = r.Draft.Index(), r.Cluster.LastAllocation, r.Cluster.LastCleanup
		r.setReceiving(to.ID, node.ID)
	}
}

// watchCopy orders a copy once both nodes are ready for it, and gives it up if either can no longer play its part.
func (r Registry) watchCopy(node *structs.Node, move *structs.Move) {
	to := r.Draft.Node(move.To)
	move.Problem = ""
	switch {
	case !copyWanted(node, to):
		move.Stage = structs.MoveAborting
	case node.Status == structs.NodeLost:
		move.Stage, move.Failure = structs.MoveAborting, node.Name+" was lost during the copy"
	case to.Status == structs.NodeLost:
		move.Stage, move.Failure = structs.MoveAborting, to.Name+" was lost during the copy"
	case !node.Connected():
		move.Problem = fmt.Sprintf("%s is %s", node.Name, away(node))
	case !to.Connected():
		move.Problem = fmt.Sprintf("%s is %s", to.Name, away(to))
		if other, _ := r.chooseReceiver(node, move); other != nil {
			move.Stage = structs.MoveAborting
		}
	case move.Ordered == 0 && r.cleanedUpTo(node.ID, move.LastCleanup) && r.cleanedUpTo(to.ID, move.LastCleanup):
		move.Ordered = r.Draft.Index()
	}
}

// copyWanted reports whether the operators' wishes and the nodes' abilities still allow a copy between two nodes.
func copyWanted(node, to *structs.Node) bool {
	return node.WantsMove() && cmp.Or(node.MoveTo, to.ID) == to.ID && !to.Draining && !to.Purging && canMove(node) && canMove(to)
}

func (r Registry) cleanedUpTo(node structs.NodeID, last uint64) bool {
	first := state.First(r.Draft.Cleanups(node))
	return first == nil || first.ID > last
}

// Moved takes a receiver's account of a copy. It ignores one about a copy that has ended, since a clean-up tells the receiver of that.
func (r Registry) Moved(e msg.MovedEvent) msg.Outcome {
	node := r.Draft.MovingTo(e.Node)
	if node == nil || node.Move.ID != e.ID {
		return msg.Outcome{}
	}
	move, to := *node.Move, r.Draft.Node(e.Node)
	move.Bytes = e.Bytes
	failure := e.Failure
	if e.Done && copyWanted(node, to) {
		if err := r.relocate(node, to, e.Kept); err != nil {
			failure = err.Error()
		} else {
			move.Stage, move.Problem, move.Failure = structs.MoveSwitching, "", ""
			move.Shortfalls, move.Shortfall = nil, e.Shortfall
		}
	}
	if failure != "" {
		move.Stage, move.Tried = structs.MoveAborting, append(slices.Clip(move.Tried), to.ID)
		move.Failure = planning.Clip("the copy to " + to.Name + " failed: " + failure)
	}
	r.putMove(node.ID, &move)
	r.Cluster.Moving = true
	return msg.Outcome{}
}

// finishCopy does what follows a switch or an abort, and reports whether the plan had room for all of it.
func (r Registry) finishCopy(node *structs.Node, move *structs.Move) bool {
	switched := move.Stage == structs.MoveSwitching
	for held := r.firstHeld(node.ID); held != nil; held = r.firstHeld(node.ID) {
		r.Draft.Delete(held)
		r.Workflows.SendCleanup(new(*held))
		if switched && held.RemovesFiles() {
			r.Workflows.SendCleanup(&structs.Cleanup{Node: move.To, Allocations: held.Allocations, Artifacts: held.Artifacts, Claims: held.Claims})
		}
		if r.Spent() {
			return false
		}
	}
	if switched {
		if done := r.Workflows.Unpin(node.ID); !done {
			return false
		}
	}
	own := &structs.Cleanup{Node: node.ID, Move: &structs.MoveEnd{ID: move.ID, Discard: switched}}
	r.Workflows.SendCleanup(own)
	r.Workflows.SendCleanup(&structs.Cleanup{Node: move.To, Move: &structs.MoveEnd{ID: move.ID, Discard: !switched}})
	r.setReceiving(move.To, "")
	if switched && node.WantsMove() {
		move.Stage, move.Freeing = structs.MoveFreeing, own.ID
	} else {
		move.Stage = structs.MoveWaiting
	}
	return true
}

func (r Registry) firstHeld(node structs.NodeID) *structs.Cleanup {
	for cleanup := range r.Draft.Cleanups(node) {
		if cleanup.HeldBack() {
			return cleanup
		}
	}
	return nil
}
