package testcluster

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weirflow/weir/e2e/harness"
)

// shownLines is how many lines of each log a failed test prints, since in CI the kept folder may be out of reach.
const shownLines = 15

// close ends every process. If the test has passed so far, each agent must shut down cleanly
// and have logged no panic. If the test has failed, the logs are kept.
func (c *Cluster) close() {
	defer func() {
		for _, m := range c.Members() {
			m.killAll()
		}
		c.network.Close()
		if c.t.Failed() {
			c.keepLogs()
		}
		for _, m := range c.Members() {
			if err := m.dismantle(); err != nil {
				c.t.Error(err)
			}
		}
	}()
	if c.t.Failed() || c.t.Skipped() {
		return
	}
	for _, m := range slices.Backward(c.Members()) {
		if m.process != nil {
			m.Stop()
		}
	}
	for _, m := range c.Clients {
		harness.Until(c.t, "no process is left on "+m.Name, func() bool { return len(harness.ProcessesUsing(m.DataDir)) == 0 })
	}
	c.checkLogs()
}

func (c *Cluster) checkLogs() {
	for _, m := range c.Members() {
		for _, line := range m.logLines() {
			if alarming.MatchString(line) {
				c.t.Errorf("%s has logged: %s", m.Name, line)
			}
		}
	}
}

// RotateLogs checks the agents' logs and starts them afresh. It keeps only the previous ones, so that a long run's logs do not grow.
func (c *Cluster) RotateLogs() {
	c.checkLogs()
	for _, m := range c.Members() {
		harness.Must(c.t, os.WriteFile(m.logFile()+".previous", []byte(strings.Join(m.logLines(), "")), 0o600))
		harness.Must(c.t, os.Truncate(m.logFile(), 0))
	}
}

// alarming matches the log line of a panic, recovered or not, the report of a binary that was built with -race,
// and damage that a node would repair by itself. No fault here may cause any.
var alarming = regexp.MustCompile(`^panic:|\[ERROR\].*(panicked|scheduler failed)|DATA RACE|inventory is damaged`)

func (m *Member) logLines() []string {
	text, _ := os.ReadFile(m.logFile()) // An agent that never started has none.
	return slices.Collect(strings.Lines(string(text)))
}

// keepLogs prints the end of each agent's log, and copies LogDir to a folder that outlives the test.
func (c *Cluster) keepLogs() {
	for _, m := range c.Members() {
		lines := slices.DeleteFunc(m.logLines(), func(line string) bool { return strings.Contains(line, "[DEBUG]") })
		c.t.Logf("the end of %s's log:\n%s", m.Name, strings.Join(lines[max(0, len(lines)-shownLines):], ""))
		if text, err := os.ReadFile(filepath.Join(m.DataDir, "client", "supervisor.log")); err == nil {
			harness.Must(c.t, os.WriteFile(filepath.Join(c.LogDir, m.Name+"-supervisor.log"), text, 0o600))
		}
	}
	kept, err := os.MkdirTemp("", "weir-evidence-")
	harness.Must(c.t, err)
	harness.Must(c.t, os.CopyFS(kept, os.DirFS(c.LogDir)))
	c.t.Logf("the logs and ledgers are kept in %s", kept)
}
