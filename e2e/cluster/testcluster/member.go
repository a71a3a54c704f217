package testcluster

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/machine"
	"github.com/weirflow/weir/e2e/harness"
)

// Member is one agent, across its restarts, and a shell whose commands talk only to that agent.
type Member struct {
	*harness.Shell
	Name, DataDir string
	// Address is the address of its HTTP port, without a scheme. API calls it there, and tries each request once.
	Address string
	API     *api.Client
	// Memory is nil without MemoryCaps.
	Memory *machine.Memory

	cluster  *Cluster
	rpcProxy string
	args     []string
	// binary, if set, is run in place of the one that the tests have built. outdated is set while that may stop at a newer format.
	binary   string
	outdated bool
	// process is nil while the agent is meant to be down.
	process           *harness.Process
	frozen            bool
	frozenSupervisors []int

	// disk and clock are nil unless the cluster has those features. syncedAt is when all of the disk was last synced.
	disk                *machine.Disk
	clock               *machine.Clock
	syncedAt, fullSince time.Time
	harms               map[Harm][]Period
}

func (m *Member) String() string { return m.Name }

// PID is the ID of the agent's process, which must be up.
func (m *Member) PID() int { return m.process.ID() }

// Start starts the agent, without waiting for it.
func (m *Member) Start() {
	c := m.cluster
	c.t.Helper()
	log, err := os.OpenFile(m.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	harness.Must(c.t, err)
	defer log.Close()
	fmt.Fprintln(log, time.Now().Format(time.StampMilli), "the test starts the agent")
	m.process = c.agentShell.Launch(func(cmd *exec.Cmd) {
		cmd.Stdout, cmd.Stderr = log, log
		if m.clock != nil {
			cmd.Path, _ = machine.SkewableBinary() // The cluster's start has checked the error.
			cmd.Env = append(slices.Clone(cmd.Env), m.clock.Variable())
		}
		cmd.Path = cmp.Or(m.binary, cmd.Path)
		if m.Memory != nil {
			m.Memory.Confine(cmd)
		}
	}, m.args...)
	c.network.Attach(m.Name, m.process.ID())
}

func (m *Member) logFile() string { return filepath.Join(m.cluster.LogDir, m.Name+".log") }

// Stop shuts the agent down, and requires the exit code 0.
func (m *Member) Stop() {
	m.cluster.t.Helper()
	m.process.Signal(syscall.SIGTERM)
	m.Thaw()
	m.process.Wait(0)
	m.process = nil
}

// Upgrade starts the agent, which must be down, with the binary that the tests have built.
func (m *Member) Upgrade() {
	m.binary, m.outdated = "", false
	m.Start()
}

// RollBack starts the agent, which must be down, with the first release's binary.
func (m *Member) RollBack() {
	m.binary = harness.FirstRelease(m.cluster.t)
	m.Start()
}

// IsOld reports whether the member runs the first release.
func (m *Member) IsOld() bool { return m.binary != "" }

// Outdate allows an old server to stop because it has met a newer format. UndoFaults upgrades it.
func (m *Member) Outdate() { m.outdated = true }

// crash returns an error if the agent has exited although it should run.
func (m *Member) crash() error {
	switch {
	case m.process == nil || !m.process.Exited() || m.outdated && m.Logged("written by a newer version of Weir") > 0:
		return nil
	case m.Memory != nil && m.Memory.Kills() > 0:
		return fmt.Errorf("%s has exited, and the kernel has killed %d of its processes for want of memory", m.Name, m.Memory.Kills())
	}
	return fmt.Errorf("%s has exited by itself", m.Name)
}

// AwaitFailure waits for the agent to exit by itself, and returns the last line that it wrote.
func (m *Member) AwaitFailure() string {
	m.cluster.t.Helper()
	m.process.Wait(1)
	m.process = nil
	lines := m.logLines()
	return lines[len(lines)-1]
}

// Kill sends SIGKILL to the agent, if it is up. A client's supervisor and tasks keep running.
func (m *Member) Kill() {
	if m.process == nil {
		return
	}
	if err := m.crash(); err != nil {
		m.cluster.t.Error(err)
	}
	m.process.Kill()
	m.process, m.frozen = nil, false
}

// Freeze suspends the agent with SIGSTOP, which leaves its connections open.
func (m *Member) Freeze() {
	if m.process != nil {
		m.process.Signal(syscall.SIGSTOP)
		m.frozen = true
	}
}

// Thaw lets a frozen agent go on, and its supervisors.
func (m *Member) Thaw() {
	signal(m.frozenSupervisors, syscall.SIGCONT)
	m.frozenSupervisors = nil
	if m.frozen {
		m.process.Signal(syscall.SIGCONT)
		m.frozen = false
	}
}
