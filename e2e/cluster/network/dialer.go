package network

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
)

// CanCut returns nil if this system tells who is dialling. If it does not, the proxies pass every connection.
func CanCut() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := inodeOf(conn.LocalAddr(), conn.RemoteAddr()); err != nil {
		return fmt.Errorf("this system does not tell the proxies who is dialling: %w", err)
	}
	return nil
}

// dialerOf returns the host at the other end of an accepted connection, or nothing if that end is closed.
func (n *Network) dialerOf(conn net.Conn) string {
	inode, err := inodeOf(conn.RemoteAddr(), conn.LocalAddr())
	if err != nil {
		return ""
	}
	socket := fmt.Sprintf("socket:[%d]", inode)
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
