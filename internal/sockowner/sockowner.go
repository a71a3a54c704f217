// Package sockowner asks the kernel which user is at the other end of a connection within this machine.
// Its checks pass this process's own user and root, and fail whenever the answer is in doubt. Start with CheckDialer.
package sockowner

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
)

// Socket is what the kernel knows of one end of a connection, or of a listener.
type Socket struct {
	UID uint32
	// Inode is set only on Linux.
	Inode uint32
	state state
}

type state int

const (
	// A closed socket has no process any more, and Linux may report it as root's.
	closed state = iota
	open
	// A queued socket waits to be accepted.
	queued
	listening
)

// ErrNobody is the error for an end that is closed, on another machine, or opened on behalf of a container.
var ErrNobody = errors.New("the other end is no process of this machine")

// Find returns the TCP socket that has these two addresses.
func Find(local, remote net.Addr) (Socket, error) {
	return find(syscall.IPPROTO_TCP, addrPort(local), addrPort(remote))
}

// Available returns nil if this system tells who is at the other end. It tries that on a connection of its own.
func Available() error {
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
	own, err := Find(conn.LocalAddr(), conn.RemoteAddr())
	if err == nil && int(own.UID) != os.Geteuid() {
		return fmt.Errorf("it takes this process for user %d", own.UID)
	}
	return cmp.Or(err, own.check(open))
}

// CheckDialer checks the other end of a TCP connection that was accepted.
func CheckDialer(conn net.Conn) error {
	dialer, err := Find(conn.RemoteAddr(), conn.LocalAddr())
	return cmp.Or(err, dialer.check(open), checkConnected(conn))
}

// CheckListener checks the other end of a TCP connection that was dialled.
func CheckListener(conn net.Conn) error {
	// A connection that is not yet accepted belongs to its listener's user. The listener is looked up first,
	// so that it cannot be one that has taken over the port since.
	listener, listenerErr := findListener(addrPort(conn.RemoteAddr()))
	end, err := Find(conn.RemoteAddr(), conn.LocalAddr())
	if end.state == queued || end.state == listening {
		return cmp.Or(listenerErr, listener.check(listening), checkConnected(conn))
	}
	return cmp.Or(err, end.check(open), checkConnected(conn))
}

// CheckSender checks the source of a datagram, which must also listen for TCP on that port.
// The UDP socket alone would prove too little, since another user may share a port that allows it.
func CheckSender(from net.Addr) error {
	source := addrPort(from)
	sender, err := find(syscall.IPPROTO_UDP, source, unspecified(source))
	listener, listenerErr := findListener(source)
	return cmp.Or(err, sender.check(listening), listenerErr, listener.check(listening))
}

// FindListener returns the TCP socket that would get a connection to an address of this machine.
func FindListener(address netip.AddrPort) (Socket, error) {
	address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
	socket, err := findListener(address)
	if errors.Is(err, ErrNobody) {
		// Only Linux finds a listener on all addresses by one of them.
		return findListener(netip.AddrPortFrom(unspecified(address).Addr(), address.Port()))
	}
	return socket, err
}

func findListener(address netip.AddrPort) (Socket, error) {
	return find(syscall.IPPROTO_TCP, address, unspecified(address))
}

func (s Socket) check(want state) error {
	switch own := os.Geteuid(); {
	case s.state != want:
		return ErrNobody
	case isUnmapped(s.UID):
		return errors.New("the other end may belong to a user outside this agent's user namespace")
	case s.UID != 0 && int(s.UID) != own:
		return fmt.Errorf("the other end belongs to user %d, and this agent to user %d", s.UID, own)
	}
	return nil
}

// checkConnected must follow the lookup. Once a connection has been reset, another user's connection may have its addresses.
func checkConnected(conn net.Conn) error {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return ErrNobody
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var peerErr error
	if err := raw.Control(func(fd uintptr) { _, peerErr = syscall.Getpeername(int(fd)) }); err != nil || peerErr != nil {
		return ErrNobody
	}
	return nil
}

// addrPort gives IPv4 addresses in their plain form, whichever kind of socket has them.
func addrPort(address net.Addr) netip.AddrPort {
	ip, ok := address.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip.AddrPort().Addr().Unmap().WithZone(""), ip.AddrPort().Port())
}

// unspecified is the remote address of a socket that is bound to local, and not connected.
func unspecified(local netip.AddrPort) netip.AddrPort {
	if local.Addr().Is4() {
		return netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.AddrPortFrom(netip.IPv6Unspecified(), 0)
}
