package runner

import (
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// faults is how often each thing goes wrong. The zero value is a perfect cluster.
type faults struct {
	// These befall a message.
	Late, Repeated, Dropped random.Percent
	// These happen in a tick. A slow node or task does nothing in it.
	Slow, LostNode, NewLeader, Deposed, Restore random.Percent
	// These do too: an operator's actions, and a stall that outlasts a reservation.
	Drain, Purge, Pause, Stall random.Percent
	// Jump puts the clock forward by up to 90 seconds in a tick. Skew befalls a new leader, whose clock is behind.
	Jump, Skew random.Percent
	// Broken befalls a task, which ends as Error.
	Broken random.Percent
	// Long is how often a running task that is not slow goes on all the same.
	Long random.Percent
}

func newFaults(d random.Dice) faults {
	return faults{
		Late: d.Maybe(20), Repeated: d.Maybe(15), Dropped: d.Maybe(15), Slow: random.Pick[random.Percent](d, 10, 30, 50),
		LostNode: d.Maybe(8), NewLeader: d.Maybe(15), Deposed: d.Maybe(3), Restore: d.Maybe(4), Broken: d.Maybe(8),
		Long:  random.Pick[random.Percent](d, 0, 0, 70),
		Drain: d.Maybe(4), Purge: d.Maybe(30), Pause: d.Maybe(3), Stall: random.Pick[random.Percent](d, 0, 0, 30),
	}
}

// transmit sends a write that its sender will repeat until it is answered.
func (t *trial) transmit(write msg.Write) {
	switch {
	case t.Roll(t.faults.Dropped):
		t.tally["dropped"]++
	case t.Roll(t.faults.Late):
		t.delayed = append(t.delayed, write)
	default:
		t.deliver(write)
	}
}

// deliver puts a write in the inbox, and perhaps once more later.
func (t *trial) deliver(write msg.Write) {
	t.inbox = append(t.inbox, write)
	if t.Roll(t.faults.Repeated) {
		t.delayed = append(t.delayed, write)
	}
}

// misbehave lets the faults of one tick happen.
func (t *trial) misbehave() {
	if len(t.delayed) > 0 && t.Roll(50) {
		i := t.IntN(len(t.delayed))
		t.inbox, t.delayed = append(t.inbox, t.delayed[i]), slices.Delete(t.delayed, i, i+1)
		t.tally["late"]++
	}
	for _, n := range t.nodes {
		t.trouble(n)
	}
	t.operate()
	if t.Roll(t.faults.Stall) {
		t.world.Now = t.world.Now.Add(6 * time.Minute)
	}
	if t.Roll(t.faults.Jump) {
		t.world.Now = t.world.Now.Add(time.Duration(t.Between(10, 90)) * time.Second)
	}
	switch {
	case t.Roll(t.faults.NewLeader):
		t.note("new leader")
		t.world.NewLeader()
		if t.Roll(t.faults.Skew) {
			t.note("clock set back")
			t.world.Now -= structs.Time(time.Duration(t.Between(1, 8)) * time.Second)
		}
	case t.Roll(t.faults.Deposed):
		t.note("plan lost with its leader")
		t.must(t.world.Depose(t.inbox))
	case t.Roll(t.faults.Restore):
		t.note("snapshot restored")
		t.must(t.world.Restore())
		t.must(t.oracle.Restored(t.world.View()))
		t.world.NewLeader()
	}
}

// heal ends the faults. What is on its way still arrives.
func (t *trial) heal() {
	t.log("the faults stop")
	t.faults, t.inbox, t.delayed = faults{}, append(t.inbox, t.delayed...), nil
	t.suspendCrons()
	for _, n := range t.nodes {
		if n.link == cut {
			t.register(n)
		}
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
	e := msg.SilenceEvent{Node: n.ID, Registered: n.Registered, For: random.Pick(t.Dice, 10*time.Second, time.Minute), Lost: t.Roll(50)}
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
	n := random.Pick(t.Dice, t.nodes...)
	known := t.world.View().Node(n.ID)
	switch {
	case t.world.View().Cluster().Paused && t.Roll(30):
		t.request(msg.PauseEvent{})
	case known != nil && known.Draining && t.Roll(30):
		t.request(msg.DrainEvent{Node: n.Name, Undo: true})
	case t.Roll(t.faults.Pause):
		t.request(msg.PauseEvent{Paused: true})
	case t.Roll(t.faults.Drain):
		t.request(msg.DrainEvent{Node: n.Name, Deadline: random.Pick(t.Dice, nil, new(time.Duration(0)), new(2*time.Second))})
	case t.Roll(t.faults.Purge) && (n.link == cut || t.Roll(10)):
		t.request(msg.PurgeEvent{Node: n.Name})
	}
}
