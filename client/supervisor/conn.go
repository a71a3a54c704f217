package supervisor

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// helloPatience bounds the wait for a supervisor's first answer, which may follow a long recovery.
const helloPatience = time.Minute

// Options say which supervisor an agent wants.
type Options struct {
	// Dir is the node's data folder, and Hidden the files and folders to hide from tasks. All are absolute.
	Dir    string
	Hidden []string
	// Ephemeral skips syncs. Once its agent has gone, the supervisor ends its tasks and removes EphemeralRoot.
	Ephemeral     bool
	EphemeralRoot string
	Node          structs.NodeID
	// Drivers are those to run. None means docker if an engine answers, and exec, or else raw_exec as a fallback.
	Drivers []string
	// IgnoreImages lets a task that names an image run as a program of the host.
	IgnoreImages bool
	Consent      proto.Consent
	// Address is where a daemon on the host's network is reached.
	Address string
	// Retention has all its bounds set.
	Retention proto.Retention

	// Version is the agent's, and so that of a supervisor which it starts.
	Version string

	// These are as in hello.
	needsExec, retire bool
	build             string
	predecessors      []int
	// slot is as in folder.
	slot int
}

func (o Options) folder() datadir.Slot { return datadir.Slot{Root: o.Dir, Number: o.slot} }

func (o Options) hello() *proto.Hello {
	return &proto.Hello{
		Drivers:      o.Drivers,
		NeedsExec:    o.needsExec,
		IgnoreImages: o.IgnoreImages,
		Node:         o.Node,
		Hidden:       o.Hidden,
		Retention:    o.Retention,
		Consent:      o.Consent,
		Address:      o.Address,
		Env:          os.Environ(),
		Release:      o.Version,
		Build:        o.build,
		Retire:       o.retire,
		Predecessors: o.predecessors,
	}
}

// Conn is an agent's connection to its supervisor.
type Conn struct {
	Status proto.Status
	dir    datadir.Slot
	wire   *proto.Wire
	// exited is closed once a supervisor that this agent started has been collected. It is nil for any other.
	exited <-chan struct{}
}

// refusal is a supervisor's own account of why it cannot serve.
type refusal string

func (r refusal) Error() string { return string(r) }

func isRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

func dial(dir datadir.Slot) (*proto.Wire, error) {
	conn, err := socket.Dial(dir.Socket())
	if err != nil {
		return nil, err
	}
	return proto.NewWire(conn), nil
}

// attachTo makes the caller the agent of a running supervisor.
func attachTo(dir datadir.Slot, greeting *proto.Hello) (*Conn, error) {
	w, err := dial(dir)
	if err != nil {
		return nil, err
	}
	return greet(w, dir, greeting)
}

func greet(w *proto.Wire, dir datadir.Slot, greeting *proto.Hello) (*Conn, error) {
	timeout := time.AfterFunc(helloPatience, func() { _ = w.Close() })
	defer timeout.Stop()
	answer, err := exchange(w, greeting)
	if err != nil {
		_ = w.Close() // the first error says more
		return nil, err
	}
	return &Conn{Status: answer.Status, dir: dir, wire: w}, nil
}

func exchange(w *proto.Wire, greeting *proto.Hello) (*proto.Welcome, error) {
	greeting.Version = proto.Version
	if err := w.Send(greeting); err != nil {
		return nil, err
	}
	var answer proto.Welcome
	if err := w.Receive(&answer); err != nil {
		return nil, err
	}
	if answer.Refusal != "" {
		return nil, refusal(answer.Refusal)
	}
	return &answer, nil
}

// Send gives orders. A failure is not returned: it breaks the connection, which Receive reports.
func (c *Conn) Send(orders *proto.Orders) {
	if c.wire.Send(orders) != nil {
		c.Detach()
	}
}

// Receive waits for news.
func (c *Conn) Receive() (*proto.News, error) {
	news := new(proto.News)
	return news, c.wire.Receive(news)
}

// Detach says that no more orders follow. Receive fails once the supervisor has taken in the last of them,
// and, if it has no tasks left, has exited.
func (c *Conn) Detach() { _ = c.wire.CloseWrite() }

// Close drops the connection.
func (c *Conn) Close() { _ = c.wire.Close() }

// AwaitExit waits until the supervisor has been collected, if this agent started it.
func (c *Conn) AwaitExit(ctx context.Context) {
	if c.exited != nil {
		select {
		case <-c.exited:
		case <-ctx.Done():
		}
	}
}

// ReadLogs asks the supervisor for part of a log, over a connection of its own.
func (c *Conn) ReadLogs(ctx context.Context, request *msg.LogsRequest) (*msg.LogsReply, error) {
	if request.Offset < 0 {
		return nil, msg.Errorf(msg.CodeInvalid, "the log offset %d is negative", request.Offset)
	}
	answer, err := askOnce(ctx, c.dir, &proto.Hello{Logs: request})
	switch {
	case err == nil:
		return answer.Logs, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case isRefusal(err):
		return nil, msg.Errorf(msg.CodeInternal, "reading the log of allocation %s: %v", request.Allocation, err)
	default:
		return nil, msg.Errorf(msg.CodeUnavailable, "the node's supervisor did not answer: %v", err)
	}
}

func askOnce(ctx context.Context, dir datadir.Slot, greeting *proto.Hello) (*proto.Welcome, error) {
	w, err := dial(dir)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	defer context.AfterFunc(ctx, func() { _ = w.Close() })()
	return exchange(w, greeting)
}
