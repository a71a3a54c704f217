package testcluster

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weirflow/weir/e2e/harness"
)

// shownLines is how much of each log a failed test prints, for where the kept folder is out of reach.
const shownLines = 15

// close holds a cluster that has done well to a clean end, and keeps the evidence of one that has not.
func (c *Cluster) close() {
	defer func() {
		for _, m := range c.Members() {
			m.PowerOff()
		}
		c.network.Close()
		if c.t.Failed() {
			c.keepEvidence()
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
		harness.Until(c.t, "no process is left on "+m.Name, func() bool { return len(harness.Users(m.DataDir)) == 0 })
	}
	for _, m := range c.Members() {
		for _, line := range m.logLines() {
			if alarming.MatchString(line) {
				c.t.Errorf("%s has logged: %s", m.Name, line)
			}
		}
	}
}

// alarming matches a panic, recovered or not, and a report of a binary that was built with -race.
var alarming = regexp.MustCompile(`^panic:|\[ERROR\].*(panicked|scheduler failed)|DATA RACE`)

func (m *Member) logLines() []string {
	text, _ := os.ReadFile(m.logFile()) // An agent that never started has none.
	return slices.Collect(strings.Lines(string(text)))
}

func (c *Cluster) keepEvidence() {
	for _, m := range c.Members() {
		lines := slices.DeleteFunc(m.logLines(), func(line string) bool { return strings.Contains(line, "[DEBUG]") })
		c.t.Logf("the end of %s's log:\n%s", m.Name, strings.Join(lines[max(0, len(lines)-shownLines):], ""))
		if text, err := os.ReadFile(filepath.Join(m.DataDir, "client", "supervisor.log")); err == nil {
			c.must(os.WriteFile(filepath.Join(c.Evidence, m.Name+"-supervisor.log"), text, 0o600))
		}
	}
	kept, err := os.MkdirTemp("", "weir-evidence-")
	c.must(err)
	c.must(os.CopyFS(kept, os.DirFS(c.Evidence)))
	c.t.Logf("the logs and ledgers are kept in %s", kept)
}
