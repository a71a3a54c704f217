package testcluster

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

// Member is one agent, across its restarts, and a shell whose commands talk only to that agent.
type Member struct {
	*harness.Shell
	Name, DataDir string
	// Address is the address of its HTTP port, without a scheme. API calls it there, and tries each request once.
	Address string
	API     *api.Client
	// PoweredOffAt is the time of the latest PowerOff.
	PoweredOffAt time.Time

	cluster  *Cluster
	rpcProxy string
	args     []string
	// binary, if set, is run in place of the one that the tests have built.
	binary string
	// process is nil while the agent is meant to be down.
	process *harness.Process
	frozen  bool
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
	m.process = c.agentShell.Launch(func(cmd *exec.Cmd) { cmd.Path, cmd.Stdout, cmd.Stderr = cmp.Or(m.binary, cmd.Path), log, log }, m.args...)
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
	m.binary = ""
	m.Start()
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
	if m.process.Exited() {
		m.cluster.t.Errorf("%s had exited by itself", m.Name)
	}
	m.process.Kill()
	m.process, m.frozen = nil, false
}

// PowerOff kills the agent, its supervisor and its tasks.
func (m *Member) PowerOff() {
	m.cluster.t.Helper()
	m.Kill()
	harness.Until(m.cluster.t, "nothing runs on "+m.Name, func() bool {
		left := harness.ProcessesUsing(m.DataDir)
		// All are stopped before any is killed. Otherwise the supervisor could see a task die, and record that as the task's own failure.
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, pid := range left {
				_ = syscall.Kill(pid, signal) // It may have ended by itself.
			}
		}
		return len(left) == 0
	})
	m.PoweredOffAt = time.Now()
}

// Wipe powers the machine off and empties its disk.
func (m *Member) Wipe() {
	m.cluster.t.Helper()
	m.PowerOff()
	harness.Must(m.cluster.t, os.RemoveAll(m.DataDir))
}

// Freeze suspends the agent with SIGSTOP, which leaves its connections open.
func (m *Member) Freeze() {
	if m.process != nil {
		m.process.Signal(syscall.SIGSTOP)
		m.frozen = true
	}
}

// Thaw lets a frozen agent go on.
func (m *Member) Thaw() {
	if m.frozen {
		m.process.Signal(syscall.SIGCONT)
		m.frozen = false
	}
}
