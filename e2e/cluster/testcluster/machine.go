package testcluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/e2e/cluster/machine"
	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

// Feature is something that a fault needs, and that the system or the user may lack.
type Feature string

const (
	// Links can be cut and degraded. A cluster has them wherever the system allows.
	Links Feature = "links between processes"
	// Disks lose their unsynced writes in a PowerOff, and can be filled.
	Disks Feature = "disks on loop devices"
	// Clocks can be set.
	Clocks Feature = "clocks that can be set"
	// MemoryCaps are ServerMemory and ClientMemory. A client shares its own with its supervisor and its tasks.
	MemoryCaps Feature = "memory cgroups"

	ServerMemory, ClientMemory = 384 << 20, 256 << 20
	diskBytes                  = 1 << 30
)

// Probe returns why the tests cannot have the feature here, or nil.
func (f Feature) Probe(t testing.TB) error {
	switch f {
	case Disks:
		disk, err := machine.NewDisk(filepath.Join(t.TempDir(), "disk"), diskBytes)
		if err != nil {
			return err
		}
		harness.Must(t, disk.Close())
	case Clocks:
		_, err := machine.SkewableBinary()
		if errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		harness.Must(t, err)
	case MemoryCaps:
		if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			return errors.New("the race detector multiplies a program's memory")
		}
		memory, err := machine.NewMemory(ServerMemory)
		if err != nil {
			return err
		}
		harness.Must(t, memory.Close())
	case Links:
		return network.CanPartition()
	}
	return nil
}

// Has reports whether the cluster was started with the feature.
func (o Options) Has(f Feature) bool { return slices.Contains(o.Features, f) }

func (c *Cluster) requireFeatures() {
	for _, f := range c.Features {
		if err := f.Probe(c.t); err != nil {
			testenv.Lacks(c.t, string(f), err)
		}
	}
}

// equip gives a member the parts that the cluster's features ask for.
func (m *Member) equip(memory int64) {
	c := m.cluster
	var err error
	if c.Has(Disks) {
		m.disk, err = machine.NewDisk(m.DataDir, diskBytes)
		harness.Must(c.t, err)
	}
	if c.Has(Clocks) {
		m.clock, err = machine.NewClock(m.DataDir + ".clock")
		harness.Must(c.t, err)
	}
	if c.Has(MemoryCaps) {
		m.Memory, err = machine.NewMemory(memory)
		harness.Must(c.t, err)
	}
}

// dismantle removes what equip has made.
func (m *Member) dismantle() (err error) {
	if m.disk != nil {
		err = m.disk.Close()
	}
	if m.Memory != nil {
		err = errors.Join(err, m.Memory.Close())
	}
	return err
}

// Harm is a kind of fault that excuses some failure of a node's tasks.
type Harm int

const (
	// LostWrites lasts from the last time that all of a disk was synced until its power was cut.
	LostWrites Harm = iota
	// LostSupervisor is the moment at which a supervisor was killed, with its machine or alone.
	LostSupervisor
	// FullDisk lasts until there is room again.
	FullDisk
)

// Period is a time span on the test's own clock. A zero End means that it has none.
type Period struct{ Start, End time.Time }

func (p Period) endsBefore(other Period) bool { return !p.End.IsZero() && p.End.Before(other.Start) }

// Suffered reports whether a harm came to the member at some time in a period.
func (m *Member) Suffered(harm Harm, during Period) bool {
	return slices.ContainsFunc(m.harms[harm], func(p Period) bool { return !p.endsBefore(during) && !during.endsBefore(p) })
}

// record notes a harm that ends now.
func (m *Member) record(harm Harm, since time.Time) {
	m.harms[harm] = append(m.harms[harm], Period{since, time.Now()})
}

// PowerOff is Cluster.PowerOff for one machine.
func (m *Member) PowerOff() { m.cluster.PowerOff(m) }

// PowerOff kills agents, their supervisors and their tasks, all at one moment. With Disks, what they have not synced is lost.
// Every second time, a machine keeps the names that it has changed, and loses only data.
func (c *Cluster) PowerOff(members ...*Member) {
	c.t.Helper()
	for _, m := range members {
		m.Freeze()
	}
	for _, m := range members {
		m.killAll()
	}
	for _, m := range members {
		if m.disk != nil {
			harness.Must(c.t, m.disk.Cut(len(m.harms[LostWrites])%2 == 1))
			m.record(LostWrites, m.syncedAt)
			m.syncedAt = time.Now()
		}
	}
}

func (m *Member) killAll() {
	m.cluster.t.Helper()
	defer m.record(LostSupervisor, time.Now())
	m.Kill()
	harness.Until(m.cluster.t, "nothing runs on "+m.Name, func() bool {
		left := harness.ProcessesUsing(m.DataDir)
		// All are stopped before any is killed. Otherwise the supervisor could see a task die, and record that as the task's own failure.
		signal(left, syscall.SIGSTOP)
		signal(left, syscall.SIGKILL)
		return len(left) == 0
	})
	m.frozenSupervisors = nil
}

func signal(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // It may have ended by itself.
	}
}

// Wipe powers the machine off and empties its disk.
func (m *Member) Wipe() {
	m.cluster.t.Helper()
	m.killAll()
	if m.disk != nil {
		harness.Must(m.cluster.t, m.disk.Erase())
	} else {
		harness.Must(m.cluster.t, os.RemoveAll(m.DataDir))
	}
}

// SyncDisks writes out all that the agents have not synced, as the kernel does after half a minute.
func (c *Cluster) SyncDisks() {
	for _, m := range c.Members() {
		if m.disk != nil {
			m.syncedAt = time.Now()
			harness.Must(c.t, m.disk.Sync())
		}
	}
}

// FillDisk leaves no room on the member's disk until UndoFaults.
func (m *Member) FillDisk() {
	if m.fullSince.IsZero() {
		m.fullSince = time.Now()
		harness.Must(m.cluster.t, m.disk.Fill())
	}
}

func (m *Member) makeRoom() {
	if !m.fullSince.IsZero() {
		harness.Must(m.cluster.t, m.disk.MakeRoom())
		m.record(FullDisk, m.fullSince)
		m.fullSince = time.Time{}
	}
}

// SetClock steps the time of day of the agent and its supervisors, so that it is ahead of the machine's, or behind if ahead is negative.
// UndoFaults leaves it so.
func (m *Member) SetClock(ahead time.Duration) {
	m.cluster.furthestAhead = max(m.cluster.furthestAhead, ahead)
	harness.Must(m.cluster.t, m.clock.Set(ahead))
}

// CorrectClocks undoes SetClock.
func (c *Cluster) CorrectClocks() { c.setClocks(0) }

// AdvanceClocks sets all clocks past every time that has been recorded, so that what counts from a wrong timestamp comes due.
func (c *Cluster) AdvanceClocks() {
	c.t.Helper()
	if c.furthestAhead > 0 {
		c.setClocks(c.furthestAhead)
		// An idle leader would take up to a minute to notice.
		c.writePadding(c.API, 0)
	}
}

func (c *Cluster) setClocks(ahead time.Duration) {
	for _, m := range c.Members() {
		if m.clock != nil {
			m.SetClock(ahead)
		}
	}
}

// Allocations returns the IDs of the allocations that have a log or artifacts on a client's disk.
func (m *Member) Allocations() (ids []uint64) {
	for _, area := range []string{"logs", "artifacts/held"} {
		folders, _ := os.ReadDir(filepath.Join(m.DataDir, "client", area)) // A node may have no such folder.
		for _, folder := range folders {
			if id, err := strconv.ParseUint(folder.Name(), 10, 64); err == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// Supervisors returns the processes of a client's supervisors. A child that one has only just forked may be among them.
func (m *Member) Supervisors() []int {
	return slices.DeleteFunc(harness.ProcessesUsing(m.DataDir), func(pid int) bool {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return !bytes.HasPrefix(command, []byte("weir-supervisor\x00"))
	})
}

// FreezeSupervisors suspends a client's supervisors until Thaw. The agent and the tasks run on.
func (m *Member) FreezeSupervisors() {
	m.frozenSupervisors = m.Supervisors()
	signal(m.frozenSupervisors, syscall.SIGSTOP)
}

// KillSupervisors sends SIGKILL to a client's supervisors, and to nothing else.
func (m *Member) KillSupervisors() {
	defer m.record(LostSupervisor, time.Now())
	doomed := m.Supervisors()
	signal(doomed, syscall.SIGSTOP)
	signal(doomed, syscall.SIGKILL)
	m.frozenSupervisors = nil
}
