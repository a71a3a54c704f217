package trial

import (
	"slices"
	"strconv"
	"time"

	"github.com/weirflow/weir/scheduler/sim/dice"
	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (t *trial) newNode(number int) *node {
	name := "node" + strconv.Itoa(number)
	n := &node{Node: structs.Node{
		ID: structs.NodeID(name), Name: name, MaxTasks: t.Between(1, 4) + int(t.users.mix.Wide/10),
		Labels: map[string]string{generate.Rank: strconv.Itoa(number)},
	}}
	t.install(n)
	if number == 0 {
		n.Labels[generate.Label] = "yes"
	}
	if t.users.mix.Demands > 0 {
		t.equip(n)
		n.MaxTasks++
		if number > 0 && t.Roll(40) {
			n.Taints = []structs.Taint{{Key: generate.Taint, Effect: dice.Pick(t.Dice, "NoSchedule", "NoExecute", structs.PreferNoSchedule)}}
		}
	}
	return n
}

// install gives a node its drivers, and the current version or the first.
func (t *trial) install(n *node) {
	n.Drivers, n.Abilities = []string{"exec"}, structs.HostPrograms|structs.Features
	if t.users.mix.Needs == 0 {
		return
	}
	switch {
	case t.Roll(25):
		n.Drivers, n.Abilities = []string{"docker"}, structs.Images|structs.Features
	case t.Roll(35):
		n.Drivers, n.Abilities = []string{"docker", "exec"}, n.Abilities|structs.Images
	case t.Roll(50):
		n.Abilities |= structs.IgnoreImages
	}
	if t.Roll(40) {
		n.Abilities = 0
		t.tally["node of the first release"]++
	}
}

func (t *trial) equip(n *node) {
	n.Capacity = structs.Resources{structs.ResourceCPU: 1000 * int64(t.Between(2, 4))}
	if gpus := dice.Pick[int64](t.Dice, 0, 2, 2, 3); gpus > 0 {
		n.Capacity[generate.GPU] = gpus
	}
}

// trouble lets a node be cut off, stay silent, or come back, perhaps as a different machine.
func (t *trial) trouble(n *node) {
	switch {
	case n.link == connected && t.Roll(t.faults.LostNode):
		n.link = cut
		if t.Roll(25) {
			t.send(msg.LeaveEvent{Node: n.ID})
		} else {
			t.silence(n)
		}
	case n.link == cut && t.Roll(30):
		if n.Capacity != nil && t.Roll(30) {
			t.equip(n)
		}
		if t.users.mix.Needs > 0 && t.Roll(30) {
			t.install(n)
		}
		t.register(n)
	case n.link == cut && t.Roll(50):
		t.silence(n)
	}
}

// silence plays the leader's monitor, and the supervisor that has meanwhile stopped the tasks whose leases ran out.
func (t *trial) silence(n *node) {
	e := msg.SilenceEvent{Node: n.ID, Registered: n.Registered, For: dice.Pick(t.Dice, 10*time.Second, time.Minute), Lost: t.Roll(50)}
	for _, task := range n.tasks {
		if lease := task.order.Task.Lease; lease > 0 && lease+task.order.Task.Grace <= e.For && task.running() {
			task.report.End, task.unheard = &structs.TaskEnd{Error: "the lease ran out"}, true
			t.tally["lease ran out"]++
		}
	}
	t.transmit(msg.Write{Event: e})
}

// operate lets an operator drain, purge or pause, at a suitable moment or not.
func (t *trial) operate() {
	n := dice.Pick(t.Dice, t.nodes...)
	known := t.world.View().Node(n.ID)
	switch {
	case t.world.View().Cluster().Paused && t.Roll(30):
		t.request(msg.PauseEvent{})
	case known != nil && known.Draining && t.Roll(30):
		t.request(msg.DrainEvent{Node: n.Name, Undo: true})
	case t.Roll(t.faults.Pause):
		t.request(msg.PauseEvent{Paused: true})
	case t.Roll(t.faults.Drain):
		t.request(msg.DrainEvent{Node: n.Name, Deadline: dice.Pick(t.Dice, nil, new(time.Duration(0)), new(2*time.Second))})
	case t.Roll(t.faults.Purge) && (n.link == cut || t.Roll(10)):
		t.request(msg.PurgeEvent{Node: n.Name})
	}
}

// reopen reports whether an operator had left scheduling paused or a node draining.
func (t *trial) reopen(view *state.View) bool {
	if view.Cluster().Paused {
		t.send(msg.PauseEvent{})
		return true
	}
	for node := range state.All[*structs.Node](view.Reader) {
		if node.Draining {
			t.send(msg.DrainEvent{Node: node.Name, Undo: true})
		}
	}
	return len(t.inbox) > 0
}

// dropUnsuited reports whether any workflow waited for a node. In an idle cluster, none may suit its task.
func (t *trial) dropUnsuited(view *state.View) bool {
	var dropped []structs.WorkflowID
	for waiter := range state.All[*structs.Waiter](view.Reader) {
		if !waiter.Queue.Kind.ForNode() {
			continue
		}
		header := view.Workflow(waiter.Workflow)
		if t.oracle.Suited(waiter.Workflow, waiter.Step) {
			t.fail("step %d of %s never got a node, though one suits it", waiter.Step, header.Name)
		}
		if !slices.Contains(dropped, header.ID) {
			dropped = append(dropped, header.ID)
			t.send(msg.ShutdownEvent{WorkflowRef: header.Ref(), Strategy: structs.ShutdownTerminate})
		}
	}
	return dropped != nil
}
