package machine

import "math"

// A tenth of the memory, and at most mostReserve, is kept for the agent, its supervisor and the tasks that still grow.
const (
	reserveShare = 10
	mostReserve  = 256 << 20
)

// Memory describes the memory of the machine, or of one of this process's cgroups if that has less to spare.
type Memory struct {
	// Available includes the page cache, which the kernel gives up when it must. With less than Reserve, no task should start.
	Available, Reserve int64
	OfCgroup           bool
	// Kills counts the processes that the kernel has killed for want of memory: in this process's cgroup, if it has one.
	Kills int64
}

// unknownMemory is never short.
var unknownMemory = Memory{Available: math.MaxInt64}

// Spare is how much more memory tasks may take. It is negative under pressure.
func (m *Memory) Spare() int64 { return m.Available - m.Reserve }

// confine takes the figures of the machine or a cgroup, if that has less to spare than m.
func (m *Memory) confine(total, available int64, ofCgroup bool) {
	if reserve := min(total/reserveShare, mostReserve); available-reserve < m.Spare() {
		m.Available, m.Reserve, m.OfCgroup = available, reserve, ofCgroup
	}
}
