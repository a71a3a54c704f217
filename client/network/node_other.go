//go:build !linux

package network

import (
	"context"
	"errors"
	"net"
	"net/netip"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/structs"
)

// These stand in for Linux's types on a system where no task has a network of its own.
type (
	Node    struct{}
	Network struct{}
)

var errNeedsLinux = errors.New("a network of a task's own needs Linux")

func NewNode(datadir.Slot) *Node { return &Node{} }

func (*Node) Open(structs.WorkflowID) (*Network, error) { return nil, errNeedsLinux }

func (*Node) OpenForHost(structs.WorkflowID) (*Network, error) { return nil, errNeedsLinux }

func (*Node) Publish(structs.WorkflowID, netip.Addr) {}

func (*Node) Drain() {}

func (*Node) HasDaemon(context.Context, structs.WorkflowID) bool { return false }

func (*Node) Dial(ctx context.Context, _ structs.WorkflowID, network, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, address)
}

func (*Network) Enter() error        { return errNeedsLinux }
func (*Network) Address() netip.Addr { return netip.Addr{} }
func (*Network) ResolvConf() string  { return "" }
func (*Network) Close(bool) error    { return nil }
