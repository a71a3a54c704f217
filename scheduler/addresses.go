package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// A daemon's address must lead to that daemon, and most addresses hold only on one node. So a task that is given one runs there.
// Other tasks go there if they can, where that spares a later task from needing two nodes at once.
// All this is worked out when a task is queued, again when a daemon that it waits for changes, and once more when it is placed.

// followDaemons sets the parts of a task's demand that depend on its workflow's daemons. The demand has its claims' pin, if any.
// It returns the daemons with local addresses that the task may use.
func (tx *txn) followDaemons(s *structs.Step, demand *structs.Demand) ([]*structs.Step, error) {
	if !tx.eval().Program.HasDaemons {
		return nil, nil
	}
	demand.Near, demand.Barred = nil, nil
	if err := tx.avoidClashes(demand); err != nil {
		return nil, err
	}
	used, err := tx.followGiven(s, demand)
	if err != nil || (demand.Near != nil && demand.Near.Awaited) {
		return nil, err
	}
	used = append(used, tx.followFiles(s, demand)...)
	if demand.Near == nil && demand.Pin == nil {
		tx.keepTogether(s, demand)
	}
	return used, nil
}

// avoidClashes keeps a task off the nodes on which a daemon that outlasts it has one of its ports.
func (tx *txn) avoidClashes(demand *structs.Demand) error {
	demand.Clashes = nil
	if demand.Ports == nil || len(demand.Ports.Listens) == 0 {
		return nil
	}
	var clashes []structs.NodeID
	var err error
	for node := range tx.candidates(demand) {
		if port := node.Clash(demand.Ports); port != "" && fit.SharesNetwork(demand, node) {
			clashes = append(clashes, node.ID)
			err = fmt.Errorf("a daemon of this workflow has the port %s on %s until the task has ended, and no other node suits the task: "+
				"use another port, or a driver that gives each task its own network", port, node.Name)
		}
	}
	demand.Clashes = clashes
	if err != nil && state.First(tx.candidates(demand)) == nil {
		return err
	}
	return nil
}

// followGiven ties a task to the daemons whose addresses it is given, and returns those with local ones.
func (tx *txn) followGiven(s *structs.Step, demand *structs.Demand) (local []*structs.Step, _ error) {
	uses := tx.eval().DaemonsGiven(s)
	if slices.ContainsFunc(uses, func(use eval.DaemonUse) bool { return use.Outdated }) {
		if err := tx.renewInputs(s); err != nil {
			return nil, err
		}
		uses = tx.eval().DaemonsGiven(s)
	}
	for _, use := range uses {
		daemon, name := use.Step, tx.header.DisplayName(use.Step)
		switch {
		case daemon.Dismissed || daemon.Memoized:
			continue // It has served its time, so its address is only a record.
		case !daemon.Serving:
			return nil, fmt.Errorf("the task was given the address of the daemon %s, which has ended", name)
		case tx.Draft.IsAwaited(daemon):
			demand.Near = &structs.Near{Workflow: s.Workflow, Step: daemon.Seq, Name: name, Awaited: true}
			return nil, nil
		case use.Outdated:
			return nil, fmt.Errorf("the task was given an address that the daemon %s has lost, since it was started again", name)
		case !daemon.HasLocalAddress():
			continue
		case len(local) > 0 && local[0].Node != daemon.Node:
			return nil, fmt.Errorf("the task was given the addresses of two daemons, and each holds only on its node: %s is on %s, and %s is on %s",
				tx.header.DisplayName(local[0]), local[0].NodeName, name, daemon.NodeName)
		default:
			local = append(local, daemon)
		}
	}
	if len(local) == 0 {
		return nil, nil
	}
	if obstacle := tx.join(s, demand, local[0]); obstacle != "" {
		return nil, fmt.Errorf("the task was given the address of the daemon %s, which holds only on the node %s, and cannot run there: %s",
			tx.header.DisplayName(local[0]), local[0].NodeName, obstacle)
	}
	return local, nil
}

// renewInputs works out the inputs of a task, and of its retry step, again.
func (tx *txn) renewInputs(s *structs.Step) error {
	if tx.isAttempt(s) {
		if err := tx.eval().RenewInputs(tx.edit(s.Parent)); err != nil {
			return err
		}
	}
	return tx.eval().RenewInputs(s)
}

// followFiles ties a task to the daemons whose addresses may be in its input artifacts, and returns them.
// Such a file mostly has only data, so a task that cannot run there goes elsewhere with a note.
func (tx *txn) followFiles(s *structs.Step, demand *structs.Demand) (joined []*structs.Step) {
	for _, a := range s.InputArtifacts {
		maker := tx.read(a.Origin)
		if maker == nil || !maker.KnowsAddress {
			continue
		}
		for _, daemon := range tx.eval().DaemonsAround(s) {
			if daemon.Node != maker.Node || !daemon.Ready || !daemon.HasLocalAddress() || !tx.isLive(daemon) {
				continue
			}
			if tx.join(s, demand, daemon) == "" {
				joined = append(joined, daemon)
			} else {
				addNote(s, fmt.Sprintf("the task cannot run on %s, so it cannot use an address of the daemon %s that its input artifacts may have",
					daemon.NodeName, tx.header.DisplayName(daemon)))
			}
		}
	}
	return joined
}

// keepTogether puts on one node, where it can, what a later task may need at once: daemons with local addresses, and the workflow's claims.
func (tx *txn) keepTogether(s *structs.Step, demand *structs.Demand) {
	isDaemon := demand.Ports != nil && demand.Ports.Daemon && !tx.eval().Call(s).Looped()
	var others []*structs.Step
	if claims, _ := tx.eval().Claims(s); len(claims) > 0 {
		others = tx.eval().DaemonsAround(s)
	} else if isDaemon && s.Boundary != 0 {
		others = slices.DeleteFunc(tx.eval().DaemonsAround(s), func(other *structs.Step) bool { return other.Boundary != s.Boundary })
		for _, use := range tx.eval().DaemonsPassed(tx.read(s.Boundary)) {
			others = append(others, use.Step)
		}
	}
	for _, other := range others {
		if !tx.isLive(other) {
			continue
		}
		node := tx.Draft.Node(other.Node)
		if (tx.Draft.Allocation(other.Node, other.Allocation).Task.HasOwnNetwork(node) || !node.IsRouted()) && tx.join(s, demand, other) == "" {
			return
		}
	}
	if !isDaemon {
		return
	}
	for claim := range state.Owned[*structs.Claim](tx.Draft.Reader, tx.header.ID) {
		id, _ := tx.Draft.ClaimHolder(claim)
		if node := tx.Draft.Node(id); node != nil && node.TakesWork() && fit.Suits(demand, node) && (!fit.SharesNetwork(demand, node) || !node.IsRouted()) {
			demand.Pin = tx.pinTo(claim)
			demand.Pin.Optional = true
			return
		}
	}
}

// isLive reports whether a daemon has a task that has not been told to stop.
func (tx *txn) isLive(daemon *structs.Step) bool {
	allocation := tx.Draft.Allocation(daemon.Node, daemon.Allocation)
	return allocation != nil && !allocation.Stop
}

// join ties a task to the node of a live daemon. If it could never run there, join says why instead.
func (tx *txn) join(s *structs.Step, demand *structs.Demand, daemon *structs.Step) (obstacle string) {
	node := *tx.Draft.Node(daemon.Node)
	switch {
	case demand.Near != nil && demand.Near.Node != node.ID:
		return "it must run on " + demand.Near.NodeName
	case demand.Pin != nil && demand.Pin.Node != node.ID:
		return "its volume claim " + demand.Pin.Claim + " is on " + demand.Pin.NodeName
	case slices.Contains(demand.Clashes, node.ID):
		return "a daemon has one of its ports there"
	case !fit.SuitsWhenWell(demand, &node):
		return fit.Unsuited(demand, &node)
	}
	if len(demand.Resources) > 0 {
		for _, other := range tx.eval().DaemonsAround(s) {
			if allocation := tx.Draft.Allocation(node.ID, other.Allocation); allocation != nil {
				node.Capacity = node.Capacity.Plus(allocation.Resources, -1)
			}
		}
	}
	if !fit.SuitsWhenWell(demand, &node) {
		return "it needs " + demand.Resources.Describe() + ", which is more than the daemons leave"
	}
	// A daemon would keep the slot that it borrows, so only those do that the spec itself bounds.
	borrows := demand.Ports == nil || !demand.Ports.Daemon || (s.Boundary == daemon.Boundary && !tx.eval().Call(s).Looped())
	demand.Near = cmp.Or(demand.Near, &structs.Near{
		Workflow: s.Workflow, Step: daemon.Seq, Name: tx.header.DisplayName(daemon),
		Allocation: daemon.Allocation, Node: node.ID, NodeName: node.Name, Borrows: borrows,
	})
	return ""
}

// yieldSlot gives back the workflow's slot of a daemon that must wait for the port of another, whose users may need that slot to end.
func (tx *txn) yieldSlot(s *structs.Step, demand *structs.Demand) {
	if s.WorkflowSlot && tx.waitsForDaemon(demand) {
		tx.edit(s.Seq).WorkflowSlot = false
		tx.freeSlot(structs.TopSeq)
	}
}

// waitsForDaemon reports whether a demand is that of a daemon whose ports other daemons have, wherever it could go.
func (tx *txn) waitsForDaemon(demand *structs.Demand) (blocked bool) {
	if demand.Ports == nil || !demand.Ports.Daemon {
		return false
	}
	blocks := func(held structs.Ports) bool { return held.Daemon && held.Blocks(demand.Ports) != "" }
	for node := range tx.candidates(demand) {
		if fit.SharesNetwork(demand, node) && slices.ContainsFunc(node.Ports, blocks) {
			blocked = true
		} else if fit.Takes(demand, node) {
			return false
		}
	}
	return blocked
}

// reclaimSlot finds a slot for the users of a daemon that has none of its own to pass on.
// Daemons that were queued while its port was free may have all that the workflow has.
func (tx *txn) reclaimSlot() {
	top := tx.read(structs.TopSeq)
	if top.Parallelism == 0 || top.Active < top.Parallelism {
		return
	}
	for _, head := range slices.Collect(tx.Draft.NodeQueueHeads()) {
		// A daemon's queue has its scope in its name, and so only steps of one workflow.
		if head.Workflow != tx.header.ID || !tx.waitsForDaemon(head.Queue.Demand()) {
			continue
		}
		for w := range tx.Draft.Waiters(head.Queue) {
			if s := tx.read(w.Step); s.WorkflowSlot {
				tx.yieldSlot(s, head.Queue.Demand())
				return
			}
		}
	}
}

// holdAddresses gives a new allocation its ports, and those of the daemons that it may use.
func (tx *txn) holdAddresses(s *structs.Step, allocation *structs.Allocation, task *structs.Task, demand *structs.Demand, used []*structs.Step) {
	node := tx.Draft.Node(allocation.Node)
	if fit.SharesNetwork(demand, node) {
		allocation.Ports = []structs.Ports{*demand.Ports}
	}
	for _, daemon := range used {
		if slices.Contains(allocation.Near, daemon.Seq) {
			continue
		}
		s.KnowsAddress, allocation.Near = true, append(allocation.Near, daemon.Seq)
		if held := tx.Draft.Allocation(node.ID, daemon.Allocation).Ports; len(held) > 0 && !daemon.OwnNetwork {
			keeps := slices.Sorted(slices.Values(slices.Concat(held[0].Listens, held[0].Keeps)))
			allocation.Ports = append(allocation.Ports, structs.Ports{Scope: held[0].Scope, Daemon: true, Keeps: keeps})
		}
		if !daemon.OwnNetwork && task.HasOwnNetwork(node) {
			addNote(s, fmt.Sprintf("the task has a network of its own, in which %s does not lead to the daemon %s: "+
				"give both an image or neither, or give the node a -task-address", daemon.Address, tx.header.DisplayName(daemon)))
		}
	}
}

// stopUsers stops the tasks that were given the address of a daemon whose network has gone, since another container may get that address.
func (tx *txn) stopUsers(daemon *structs.Step) {
	for _, allocation := range slices.Collect(tx.Draft.Allocations(daemon.Node)) {
		if allocation.Workflow == daemon.Workflow && slices.Contains(allocation.Near, daemon.Seq) && !allocation.Stop {
			message := planning.Clip("the daemon " + tx.header.DisplayName(daemon) + ", whose address the task was given, has ended")
			tx.halt(tx.edit(allocation.Step), structs.Halt{Mode: structs.HaltStop, Phase: structs.PhaseFailed, Message: message})
		}
	}
}
