package network

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/weirflow/weir/internal/sockowner"
)

// CanCut returns nil if this system tells who is dialling. If it does not, the proxies pass every connection.
func CanCut() error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux tells the proxies which process is dialling")
	}
	if err := sockowner.Available(); err != nil {
		return fmt.Errorf("this system does not tell the proxies who is dialling: %w", err)
	}
	return nil
}

// dialerOf returns the host at the other end of an accepted connection, or nothing if that end is closed.
func (n *Network) dialerOf(conn net.Conn) string {
	dialer, err := sockowner.Find(conn.RemoteAddr(), conn.LocalAddr())
	if err != nil {
		return ""
	}
	socket := fmt.Sprintf("socket:[%d]", dialer.Inode)
	n.mu.Lock()
	processes := maps.Clone(n.processes)
	n.mu.Unlock()
	for host, pid := range processes {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, file := range files {
			if target, err := os.Readlink(file); err == nil && target == socket {
				return host
			}
		}
	}
	return ""
}
