package runner

import (
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// faults has the probability of each injected fault. The zero value is a perfect cluster.
type faults struct {
	// These are drawn for each message.
	Late, Repeated, Dropped random.Percent
	// These are drawn for each tick. A slow node or task does nothing in that tick.
	Slow, LostNode, NewLeader, Deposed, Restore random.Percent
	// So are an operator's actions, and a stall, which moves the clock past the end of any node's reservation.
	Drain, Purge, Pause, Stall random.Percent
	// ClockJump lets up to 90 seconds pass in a tick. ClockSkew gives a new leader a clock that is behind or ahead.
	ClockJump, ClockSkew random.Percent
	// Spill moves some rows of finished workflows to the disk in a tick. With zero, the state has no disk.
	Spill random.Percent
	// FullDisk fails the copy of a drained node's files.
	FullDisk random.Percent
	// SickNode gives a node a problem in a tick.
	SickNode random.Percent
	// DriverError ends a task as Error.
	DriverError random.Percent
	// FailedStart hands a task back before its start, and Shutdown has its node stop it on purpose.
	FailedStart, Shutdown random.Percent
	// LongTask keeps a task running for another tick.
	LongTask random.Percent
}

func newFaults(d random.Source) faults {
	return faults{
		Late: d.ZeroOr(20), Repeated: d.ZeroOr(15), Dropped: d.ZeroOr(15), Slow: random.Pick[random.Percent](d, 10, 30, 50),
		LostNode: d.ZeroOr(8), NewLeader: d.ZeroOr(15), Deposed: d.ZeroOr(3), Restore: d.ZeroOr(4), DriverError: d.ZeroOr(8),
		Spill: random.Pick[random.Percent](d, 0, 0, 30), LongTask: random.Pick[random.Percent](d, 0, 0, 70),
		FailedStart: random.Pick[random.Percent](d, 0, 0, 15, 60), Shutdown: d.ZeroOr(6),
		Drain: d.ZeroOr(12), FullDisk: d.ZeroOr(30), Purge: d.ZeroOr(30), Pause: d.ZeroOr(3), Stall: random.Pick[random.Percent](d, 0, 0, 30),
		SickNode: d.ZeroOr(10),
	}
}

// sendUnreliably sends a write that may be dropped or delayed. Its sender repeats it until it is answered.
func (s *simulation) sendUnreliably(write msg.Write) {
	switch {
	case s.Chance(s.faults.Dropped):
		s.coverage["dropped"]++
	case s.Chance(s.faults.Late):
		s.delayed = append(s.delayed, write)
	default:
		s.deliver(write)
	}
}

// deliver puts a write in the inbox, and may deliver a duplicate later.
func (s *simulation) deliver(write msg.Write) {
	s.inbox = append(s.inbox, write)
	if s.Chance(s.faults.Repeated) {
		s.delayed = append(s.delayed, write)
	}
}

func (s *simulation) injectFaults() {
	if len(s.delayed) > 0 && s.Chance(50) {
		i := s.IntN(len(s.delayed))
		s.inbox, s.delayed = append(s.inbox, s.delayed[i]), slices.Delete(s.delayed, i, i+1)
		s.coverage["late"]++
	}
	for _, n := range s.nodes {
		s.injectNodeFault(n)
		s.changeHealth(n)
		s.changeImages(n)
	}
	s.actAsOperator()
	if s.Chance(s.faults.Spill) {
		s.note("rows moved to the disk")
		s.check(s.world.Spill())
	}
	if s.Chance(s.faults.Stall) {
		s.world.Now = s.world.Now.Add(6 * time.Minute)
	}
	if s.Chance(s.faults.ClockJump) {
		s.world.Now = s.world.Now.Add(time.Duration(s.Between(10, 90)) * time.Second)
	}
	switch {
	case s.Chance(s.faults.NewLeader):
		s.note("new leader")
		s.world.NewLeader()
		if s.Chance(s.faults.ClockSkew) {
			s.note("clock set back")
			s.setClockBack()
		} else if s.Chance(s.faults.ClockSkew) {
			s.note("clock set forward")
			s.world.SetClock(time.Duration(s.Between(1, 90)) * time.Second)
		}
	case s.Chance(s.faults.Deposed):
		s.note("plan lost with its leader")
		s.check(s.world.Depose(s.inbox))
	case s.Chance(s.faults.Restore):
		s.note("snapshot restored")
		s.check(s.world.Restore())
		s.check(s.oracle.CheckRestore(s.world.View()))
		s.world.NewLeader()
	}
}

// setClockBack loses seconds or hours. Seeds with CronWorkflows stay within a minute of the latest time, since the oracle models only that.
func (s *simulation) setClockBack() {
	s.latest = max(s.latest, s.world.Now)
	back := time.Duration(s.Between(1, 8))
	if s.users.mix.Crons > 0 {
		s.world.Now = max(s.world.Now.Add(-back*time.Second), s.latest.Add(-50*time.Second))
	} else {
		s.world.Now = s.world.Now.Add(-back * random.Pick(s.Source, time.Second, time.Hour))
	}
}

// stopFaults stops the faults, delivers the delayed writes, and reconnects the nodes.
func (s *simulation) stopFaults() {
	s.log("the faults stop")
	s.faults = faults{}
	s.inbox, s.delayed = append(s.inbox, s.delayed...), nil
	s.suspendCrons()
	for _, n := range s.nodes {
		n.Problems = nil
		if n.connection == disconnected {
			s.register(n)
		}
	}
}

// injectNodeFault may disconnect a node, keep it silent, or bring it back, perhaps with other hardware or another version.
func (s *simulation) injectNodeFault(n *node) {
	switch {
	case n.connection == connected && s.Chance(s.faults.LostNode):
		n.connection = disconnected
		if s.Chance(25) {
			s.send(msg.LeaveEvent{Node: n.ID})
		} else {
			s.reportSilence(n)
		}
	case n.connection == disconnected && s.Chance(30):
		if n.Capacity != nil && s.Chance(30) {
			s.randomizeHardware(n)
		}
		if s.users.mix.Needs > 0 && s.Chance(30) {
			s.randomizeSoftware(n)
		}
		s.register(n)
	case n.connection == disconnected && s.Chance(50):
		s.reportSilence(n)
	}
}

// reportSilence does what the leader's monitor does about a silent node. It also ends the
// tasks whose leases ran out, as the node's supervisor would have.
func (s *simulation) reportSilence(n *node) {
	e := msg.SilenceEvent{Node: n.ID, Registered: n.Registered, For: random.Pick(s.Source, 10*time.Second, time.Minute), Lost: s.Chance(50)}
	for _, task := range n.tasks {
		if lease := task.order.Task.Lease; lease > 0 && lease+task.order.Task.Grace <= e.For && task.running() {
			task.report.End, task.changed = &structs.TaskEnd{Error: "the lease ran out"}, true
			s.coverage["lease ran out"]++
		}
	}
	s.sendUnreliably(msg.Write{Event: e})
}

// actAsOperator may drain or purge a node or pause scheduling, or undo that, whether or not the moment is a sensible one.
func (s *simulation) actAsOperator() {
	n := random.Pick(s.Source, s.nodes...)
	known := s.world.View().Node(n.ID)
	switch {
	case s.world.View().Cluster().Paused && s.Chance(30):
		s.request(msg.PauseEvent{})
	case known != nil && known.Draining && s.Chance(20):
		s.request(msg.DrainEvent{Node: n.Name, Undo: true})
	case s.Chance(s.faults.Pause):
		s.request(msg.PauseEvent{Paused: true})
	case s.Chance(s.faults.Drain):
		e := msg.DrainEvent{Node: n.Name, Deadline: random.Pick(s.Source, nil, new(time.Duration(0)), new(2*time.Second)), Move: s.Chance(85)}
		if s.Chance(20) {
			e.To = random.Pick(s.Source, s.nodes...).Name
		}
		s.request(e)
	case s.Chance(s.faults.Purge) && (n.connection == disconnected || s.Chance(10)):
		s.request(msg.PurgeEvent{Node: n.Name})
	}
}
