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

// Gate makes a gate, which is a FIFO in Dir. Tasks that still wait there when the test ends read the end of the file.
func (s *Shell) Gate(name string) *Gate {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	Must(s.t, syscall.Mkfifo(path, 0o600))
	// Opening the FIFO for both reading and writing keeps each pass in it until a task reads it.
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	Must(s.t, err)
	s.t.Cleanup(func() {
		_ = os.Remove(path)
		_ = fifo.Close()
	})
	return &Gate{s.t, fifo}
}

// Pass lets n tasks through, now or when they arrive.
func (g *Gate) Pass(n int) {
	g.t.Helper()
	_, err := g.fifo.WriteString(strings.Repeat("\n", n))
	Must(g.t, err)
}
