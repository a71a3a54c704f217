package network

import (
	"bytes"
	"encoding/binary"
	"net"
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
		Header unix.NlMsghdr
		// Errno is negative in an error's message, and otherwise stands for four bytes of no interest.
		Errno      int32
		ID         socketID
		_, _, _, _ uint32
		Inode      uint32
	}
)

// inodeOf asks the kernel for one end of a TCP connection over IPv4. Reading /proc/net/tcp for each dial would take a whole core.
func inodeOf(local, remote net.Addr) (uint32, error) {
	const all = ^uint32(0)
	request := socketRequest{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: all, ID: socketID{Cookie: [2]uint32{all, all}}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	request.ID.Local, request.ID.LocalPort = wire(local)
	request.ID.Remote, request.ID.RemotePort = wire(remote)

	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer unix.Close(kernel)
	message, _ := binary.Append(nil, binary.NativeEndian, request) // Its size is fixed.
	if _, err := unix.Write(kernel, message); err != nil {
		return 0, err
	}
	var reply socketReply
	message = make([]byte, 4<<10)
	if _, err := unix.Read(kernel, message); err != nil {
		return 0, err
	}
	if err := binary.Read(bytes.NewReader(message), binary.NativeEndian, &reply); err != nil {
		return 0, err
	}
	if reply.Header.Type == unix.NLMSG_ERROR {
		return 0, syscall.Errno(-reply.Errno)
	}
	return reply.Inode, nil
}

func wire(address net.Addr) (ip [16]byte, port [2]byte) {
	tcp := address.(*net.TCPAddr)
	copy(ip[:], tcp.IP.To4())
	binary.BigEndian.PutUint16(port[:], uint16(tcp.Port))
	return ip, port
}
