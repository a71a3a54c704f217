package network

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs"
)

// After an upgrade, a daemon goes on under the old supervisor while its consumers start under the new one. Neither may enter
// the other's namespaces, so the one that has the task connects to it, and hands the socket over.

// siblingTimeout bounds the wait for a supervisor that is frozen.
const siblingTimeout = 3 * time.Second

// request asks for a socket that is connected to a task. Without an Address, it asks whether the workflow has a daemon.
// Yes is one byte, which carries the socket, and no is hanging up. Other releases send and read these too.
type request struct {
	Workflow         structs.WorkflowID
	Network, Address string
}

func socketIn(slot datadir.Slot) string { return filepath.Join(slot.Run(), "network") }

// serveSiblings answers the other supervisors of this node for as long as the process lives.
func (n *Node) serveSiblings() {
	listener, err := socket.Listen(socketIn(n.slot))
	if err != nil {
		hclog.Default().Warn("tasks that start after an upgrade will not reach this supervisor's daemons", "error", err)
		return
	}
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				_ = pause.For(context.Background(), time.Second) // The process is out of files for now.
				continue
			}
			spawn(func() { n.answerSibling(socket.NewWire(conn)) })
		}
	}()
}

func (n *Node) answerSibling(wire *socket.Wire) {
	defer wire.Close()
	ctx, cancel := context.WithTimeout(context.Background(), siblingTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { wire.Close() })
	var asked request
	if err := wire.Receive(&asked); err != nil {
		return
	}
	// An answer that cannot be sent reads as no.
	yes := func(rights []byte) error {
		_, _, err := wire.WriteMsgUnix([]byte{0}, rights, nil)
		return err
	}
	if asked.Address == "" && n.hasOwnDaemon(asked.Workflow) {
		_ = yes(nil)
	}
	to, _ := netip.ParseAddrPort(asked.Address) // No task has an invalid address.
	ns := n.find(asked.Workflow, to.Addr())
	if ns == nil {
		return
	}
	if conn, err := ns.dial(ctx, net.Dialer{}, asked.Network, to); err == nil {
		defer conn.Close()
		_ = control(conn.(syscall.Conn), func(fd int) error { return yes(unix.UnixRights(fd)) })
	}
}

// askSiblings reports whether another supervisor says yes, and returns the socket that came with that.
func (n *Node) askSiblings(ctx context.Context, asked request) (_ net.Conn, yes bool) {
	for _, slot := range datadir.Slots(n.slot.Root) {
		if slot == n.slot {
			continue
		}
		if conn, err := askSibling(ctx, slot, asked); err == nil {
			return conn, true
		}
	}
	return nil, false
}

func askSibling(ctx context.Context, slot datadir.Slot, asked request) (net.Conn, error) {
	wire, err := socket.Dial(socketIn(slot))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, siblingTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { wire.Close() })
	if err := wire.Send(asked); err != nil {
		return nil, err
	}
	rights := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := wire.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil {
		return nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(rights[:size])
	for _, message := range messages {
		if fds, _ := unix.ParseUnixRights(&message); len(fds) > 0 {
			file := os.NewFile(uintptr(fds[0]), "socket")
			defer file.Close()
			return net.FileConn(file)
		}
	}
	return nil, nil
}
