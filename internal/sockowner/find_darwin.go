package sockowner

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"
)

// The table that netstat reads is a series of records, each of which begins with its length and its kind, and is padded to 8 bytes.
// A socket has several. These are the kinds and the offsets of XNU's xinpcb_n and of xsocket_n, which follows it.
const (
	headerBytes, recordHeadBytes = 24, 8

	kindAddresses, addressesBytes = 0x10, 80
	remotePortAt, localPortAt     = 16, 18
	versionAt, versionIPv4        = 44, 1
	remoteAt, localAt             = 48, 64

	kindSocket, socketBytes = 0x1, 68
	protocolAt, uidAt       = 36, 64
)

// find searches the table of all sockets, since macOS has no lookup of one. A socket keeps its user for as long as it is listed.
func find(protocol uint8, local, remote netip.AddrPort) (Socket, error) {
	name := "net.inet.tcp.pcblist_n"
	if protocol == unix.IPPROTO_UDP {
		name = "net.inet.udp.pcblist_n"
	}
	table, err := unix.SysctlRaw(name)
	if err != nil {
		return Socket{}, fmt.Errorf("reading %s: %w", name, err)
	}
	socket, matches := Socket{state: open}, false
	if remote.Port() == 0 {
		socket.state = listening
	}
	for at := headerBytes; at+recordHeadBytes <= len(table); {
		length, kind := int(binary.NativeEndian.Uint32(table[at:])), binary.NativeEndian.Uint32(table[at+4:])
		if length < recordHeadBytes || at+length > len(table) {
			break
		}
		switch record := table[at : at+length]; {
		case kind == kindAddresses && length >= addressesBytes:
			matches = addressIn(record, localAt, localPortAt) == local && addressIn(record, remoteAt, remotePortAt) == remote
		// The record is blank, and so reads as root's, if the addresses have no socket.
		case kind == kindSocket && length >= socketBytes && matches && binary.NativeEndian.Uint32(record[protocolAt:]) == uint32(protocol):
			socket.UID = binary.NativeEndian.Uint32(record[uidAt:])
			return socket, nil
		}
		at += (length + 7) &^ 7
	}
	return Socket{}, ErrNobody
}

func addressIn(record []byte, ipAt, portAt int) netip.AddrPort {
	ip := netip.AddrFrom16([16]byte(record[ipAt:]))
	if record[versionAt]&versionIPv4 != 0 {
		ip = netip.AddrFrom4([4]byte(record[ipAt+12:]))
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(record[portAt:]))
}

func isUnmapped(uint32) bool { return false }
