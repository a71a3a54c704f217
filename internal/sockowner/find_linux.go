package sockowner

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// These are the messages of sock_diag(7). Ports and addresses are in network order.
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                [2]uint32
	}
	socketRequest struct {
		Header                 unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		ID                     socketID
	}
	socketReply struct {
		Header         unix.NlMsghdr
		_, State, _, _ uint8
		ID             socketID
		_, _, _        uint32
		UID, Inode     uint32
	}
)

// find has the kernel look up one socket as it would for a packet, which costs the same however many are open.
// Where no connection has the addresses, it returns the listener that would get a new one.
func find(protocol uint8, local, remote netip.AddrPort) (Socket, error) {
	const all = ^uint32(0)
	request := socketRequest{Family: unix.AF_INET6, Protocol: protocol, States: all, ID: socketID{Cookie: [2]uint32{all, all}}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if local.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	if protocol == unix.IPPROTO_UDP {
		local, remote = remote, local // For UDP the kernel takes them the other way round.
	}
	request.ID.Local, request.ID.LocalPort = toNetworkOrder(local)
	request.ID.Remote, request.ID.RemotePort = toNetworkOrder(remote)

	reply, attributes, err := querySockDiag(request)
	if errors.Is(err, unix.ENOENT) || isDisowned(attributes) {
		return Socket{}, ErrNobody
	}
	if err != nil {
		return Socket{}, fmt.Errorf("asking the kernel's sock_diag: %w", err)
	}
	socket := Socket{UID: reply.UID, Inode: reply.Inode}
	switch hasProcess := reply.Inode != 0; {
	case hasProcess && reply.ID.RemotePort == [2]byte{}:
		socket.state = listening
	case hasProcess && reply.State != unix.BPF_TCP_SYN_SENT:
		socket.state = open
	case reply.State == unix.BPF_TCP_ESTABLISHED || reply.State == unix.BPF_TCP_SYN_RECV:
		socket.state = queued
	}
	return socket, nil
}

func querySockDiag(request socketRequest) (reply socketReply, attributes []byte, _ error) {
	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return reply, nil, err
	}
	defer unix.Close(kernel)
	message, _ := binary.Append(nil, binary.NativeEndian, request) // Its size is fixed.
	if _, err := unix.Write(kernel, message); err != nil {
		return reply, nil, err
	}
	// The kernel has answered by the time the write returns. The attributes that come unasked take under 100 bytes.
	message = make([]byte, 512)
	size, _, err := unix.Recvfrom(kernel, message, unix.MSG_DONTWAIT)
	if err != nil {
		return reply, nil, err
	}
	fixed, _ := binary.Decode(message, binary.NativeEndian, &reply) // The buffer is large enough.
	if reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return reply, nil, syscall.Errno(-int32(binary.NativeEndian.Uint32(message[unix.SizeofNlMsghdr:])))
	}
	return reply, message[fixed:size], nil
}

func toNetworkOrder(address netip.AddrPort) (ip [16]byte, port [2]byte) {
	copy(ip[:], address.Addr().AsSlice())
	binary.BigEndian.PutUint16(port[:], address.Port())
	return ip, port
}

// isUnmapped reports whether a user ID may stand for any user that this process's user namespace has no ID for.
func isUnmapped(uid uint32) bool { return uid == overflowUID() && !mapsAllUsers() }

var overflowUID = sync.OnceValue(func() uint32 {
	const usual = 65534
	text, _ := os.ReadFile("/proc/sys/kernel/overflowuid")
	uid, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return usual
	}
	return uint32(uid)
})

var mapsAllUsers = sync.OnceValue(func() bool {
	text, _ := os.ReadFile("/proc/self/uid_map")
	return slices.Equal(strings.Fields(string(text)), []string{"0", "0", "4294967295"})
})
