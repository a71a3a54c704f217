package task

import (
	"fmt"
	"net/netip"
	"strconv"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/structs"
)

// On the host's network a task must not take another's server for its own. Placement keeps this node's tasks apart,
// and this file deals with the rest of the machine.

// takePorts waits for the task's turn at its ports, and refuses to start it if something else listens on one.
func (t *Task) takePorts() (release func(), _ error) {
	if len(t.ports) == 0 || t.hasOwnNetwork() {
		return func() {}, nil
	}
	waiter := t.containers[0]
	release, err := t.runner.ports.Take(t.ctx, t.ports, func(port string) {
		t.reportWait(waiter, "waiting for its turn at "+structs.DescribePort(port)+", which a task of another agent on this machine has")
	})
	t.reportWait(waiter, "")
	if err != nil {
		return nil, driver.NodeFault(fmt.Errorf("taking the task's ports: %w", err))
	}
	for port := range t.listeners {
		release()
		return nil, driver.NodeFault(fmt.Errorf("the task shares this machine's network, where another program listens on its port %d", port))
	}
	return release, nil
}

// listeners yields the sockets that would get a connection to one of the TCP ports that the task declares.
func (t *Task) listeners(yield func(port uint16, socket sockowner.Socket) bool) {
	if len(t.ports) == 0 || t.hasOwnNetwork() {
		return
	}
	address, _ := netip.ParseAddr(t.settings.Address) // The agent has checked it.
	for _, name := range t.ports[0].Listens {
		port, err := strconv.ParseUint(name, 10, 16)
		if err != nil {
			continue
		}
		for _, ip := range [...]netip.Addr{address, netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
			socket, err := sockowner.FindListener(netip.AddrPortFrom(ip, uint16(port)))
			if err == nil && !yield(uint16(port), socket) {
				return
			}
		}
	}
}

// checkListeners returns an error if a socket on one of the task's ports is certainly not the task's.
func (t *Task) checkListeners() error {
	for port, socket := range t.listeners {
		if !t.mayHoldSocket(socket.Inode) {
			return fmt.Errorf("what listens on the port %d is not a process of the task", port)
		}
	}
	return nil
}

func (t *Task) mayHoldSocket(inode uint32) bool {
	for _, c := range t.containers {
		c.mu.Lock()
		process := c.process
		c.mu.Unlock()
		holder, tells := process.(driver.SocketHolder)
		if process != nil && (!tells || holder.MayHoldSocket(inode)) {
			return true
		}
	}
	return false
}
