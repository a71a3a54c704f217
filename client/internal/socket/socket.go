// Package socket reaches Unix sockets in a node's folder, however deep that lies.
package socket

import (
	"net"
	"os"
	"path/filepath"
)

// addressBytes is the longest path that fits in a socket's address on every system.
const addressBytes = 100

// Listen makes a socket at path that only this user can dial, whatever the umask.
// Closing it leaves the file, since a successor may have replaced that by then.
func Listen(path string) (*net.UnixListener, error) {
	return withAddress(path, func(address *net.UnixAddr) (*net.UnixListener, error) {
		listener, err := net.ListenUnix("unix", address)
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		if err := os.Chmod(path, 0o600); err != nil {
			listener.Close()
			return nil, err
		}
		return listener, nil
	})
}

// Dial connects to the socket at path.
func Dial(path string) (*net.UnixConn, error) {
	return withAddress(path, func(address *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, address) })
}

// withAddress calls use with an address for path. One that is too long goes through a short-lived link.
func withAddress[T any](path string, use func(*net.UnixAddr) (T, error)) (none T, _ error) {
	if len(path) > addressBytes {
		short, err := os.MkdirTemp("/tmp", "weir-")
		if err != nil {
			return none, err
		}
		defer os.RemoveAll(short)
		link := filepath.Join(short, "run")
		if err := os.Symlink(filepath.Dir(path), link); err != nil {
			return none, err
		}
		path = filepath.Join(link, filepath.Base(path))
	}
	return use(&net.UnixAddr{Net: "unix", Name: path})
}
