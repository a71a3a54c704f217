package sockowner

import (
	"encoding/binary"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The mark of a disowned socket is the option IP_RECVERR_RFC4884. Any user may set it, sock_diag reports it since Linux 5.10,
// and it does nothing without IP_RECVERR. These say where it is in a reply: the attribute INET_DIAG_SOCKOPT, and a bit of its second byte.
const optionsAttribute, markByte, markBit = 22, 1, 1 << 1

// Disown marks a socket that this process opens for somebody else, such as a container. All checks then take it for one of another machine.
// It is a net.Dialer's Control.
func Disown(_, _ string, socket syscall.RawConn) (err error) {
	if closed := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_RECVERR_RFC4884, 1) }); closed != nil {
		return closed
	}
	return os.NewSyscallError("setsockopt", err)
}

// isDisowned looks for the mark in the attributes of a reply.
func isDisowned(attributes []byte) bool {
	for len(attributes) >= unix.SizeofNlAttr {
		length, kind := int(binary.NativeEndian.Uint16(attributes)), binary.NativeEndian.Uint16(attributes[2:])
		if length < unix.SizeofNlAttr || length > len(attributes) {
			break
		}
		if value := attributes[unix.SizeofNlAttr:length]; kind == optionsAttribute && len(value) > markByte {
			return value[markByte]&markBit != 0
		}
		attributes = attributes[min((length+3)&^3, len(attributes)):]
	}
	return false
}
