package task

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/network"
	"github.com/weirflow/weir/structs"
)

// This file lets a task reach the daemons whose networks the supervisor has made. The host has no route to those.

// dial connects from the supervisor, on the task's behalf.
func (t *Task) dial(ctx context.Context, network, address string) (net.Conn, error) {
	return t.settings.Drivers.Networks.Dial(ctx, t.workflow, network, address)
}

// withRoute lets a transfer of the task's artifacts reach those daemons.
func (t *Task) withRoute(ctx context.Context) context.Context {
	return backend.WithRoute(ctx, &backend.Route{To: network.Range, Dial: t.dial})
}

// publish notes that an address is this daemon's.
func (t *Task) publish(address string) {
	if ip, err := netip.ParseAddr(address); err == nil {
		t.settings.Drivers.Networks.Publish(t.workflow, ip)
	}
}

// joinDaemons gives a task that runs the host's programs a network, if it may need one. The task fails if that cannot be done.
func (t *Task) joinDaemons() (leave func()) {
	networks := t.settings.Drivers.Networks
	if !t.nearDaemon || t.hasOwnNetwork() || !networks.HasDaemon(t.ctx, t.workflow) {
		return func() {}
	}
	if t.driver.Runs != structs.HostPrograms {
		t.addNote("with hostNetwork, the task cannot reach a daemon that has a network of its own")
		return func() {}
	}
	joined, err := networks.OpenForHost(t.workflow)
	if err != nil {
		t.fail(driver.NodeFault(fmt.Errorf("making a network in which the task reaches its daemons: %w", err)))
		return func() {}
	}
	t.network = joined
	return func() { t.warnIf(joined.Close(false), "cannot remove a task's network") }
}
