package trial

import (
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/sim/dice"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// faults is how often each thing goes wrong. The zero value is a perfect cluster.
type faults struct {
	// These befall a message.
	Late, Repeated, Dropped dice.Percent
	// These happen in a tick. A slow node or task does nothing in it.
	Slow, LostNode, NewLeader, Deposed, Restore dice.Percent
	// These do too: an operator's actions, and a stall that outlasts a reservation.
	Drain, Purge, Pause, Stall dice.Percent
	// Jump puts the clock forward by up to 90 seconds in a tick. Skew befalls a new leader, whose clock is behind.
	Jump, Skew dice.Percent
	// Broken befalls a task, which ends as Error.
	Broken dice.Percent
	// Long is how often a running task that is not slow goes on all the same.
	Long dice.Percent
}

func newFaults(d dice.Dice) faults {
	return faults{
		Late: d.Maybe(20), Repeated: d.Maybe(15), Dropped: d.Maybe(15), Slow: dice.Pick[dice.Percent](d, 10, 30, 50),
		LostNode: d.Maybe(8), NewLeader: d.Maybe(15), Deposed: d.Maybe(3), Restore: d.Maybe(4), Broken: d.Maybe(8),
		Long:  dice.Pick[dice.Percent](d, 0, 0, 70),
		Drain: d.Maybe(4), Purge: d.Maybe(30), Pause: d.Maybe(3), Stall: dice.Pick[dice.Percent](d, 0, 0, 30),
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
