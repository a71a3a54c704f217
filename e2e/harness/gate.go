package harness

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Gate holds tasks until the test lets them pass. A task waits with `read -r _ < $DIR/NAME`.
type Gate struct {
	t    testing.TB
	fifo *os.File
}

// Gate makes a gate in Dir. Tasks that still wait there at the test's end read the end of the file.
func (s *Shell) Gate(name string) *Gate {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		s.t.Fatal(err)
	}
	// With both ends open here, passes keep until a task comes for them.
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		_ = os.Remove(path)
		_ = fifo.Close()
	})
	return &Gate{s.t, fifo}
}

// Pass lets n tasks through, now or when they come.
func (g *Gate) Pass(n int) {
	g.t.Helper()
	if _, err := g.fifo.WriteString(strings.Repeat("\n", n)); err != nil {
		g.t.Fatal(err)
	}
}
