package supervisor

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/structs"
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
	Consent Consent
	// Address is where a daemon on the host's network is reached.
	Address string
	// Retention has all its bounds set.
	Retention Retention

	needsExec bool
}

// Conn is an agent's connection to its supervisor.
type Conn struct {
	Status Status
	wire   *wire
	// exited is closed once a supervisor that this agent started has been collected. It is nil for any other.
	exited <-chan struct{}
}

// refusal is a supervisor's own account of why it cannot serve.
type refusal string

func (r refusal) Error() string { return string(r) }

// Connect attaches to the supervisor of a data folder, after starting one if none runs.
func Connect(options Options) (*Conn, error) {
	if w, err := dial(folder(options.Dir)); err == nil {
		conn, err := greet(w, options, nil)
		if _, refused := errors.AsType[refusal](err); err == nil || refused {
			return conn, err
		}
		// It was on its way out.
	}
	if err := killAbandoned(folder(options.Dir)); err != nil {
		return nil, err
	}
	chosen := len(options.Drivers) > 0
	namespace := exec.UserNamespace()
	if namespace == nil || (chosen && hostDriver(options.Drivers) != driver.Exec) {
		return spawn(options, nil)
	}
	// A user namespace is worth its side effects only if exec works in it.
	insisting := options
	insisting.needsExec = true
	conn, err := spawn(insisting, namespace)
	if _, refused := errors.AsType[refusal](err); err == nil || (refused && chosen) {
		return conn, err
	}
	return spawn(options, nil)
}

func dial(dir folder) (*wire, error) {
	conn, err := socket.Dial(dir.socket())
	if err != nil {
		return nil, err
	}
	return newWire(conn), nil
}

func greet(w *wire, options Options, exited <-chan struct{}) (*Conn, error) {
	timeout := time.AfterFunc(helloPatience, func() { _ = w.Close() })
	defer timeout.Stop()
	answer, err := exchange(w, &hello{
		Drivers:   options.Drivers,
		NeedsExec: options.needsExec,
		Node:      options.Node,
		Hidden:    options.Hidden,
		Retention: options.Retention,
		Consent:   options.Consent,
		Address:   options.Address,
		Env:       os.Environ(),
	})
	if err != nil {
		_ = w.Close() // the first error says more
		return nil, err
	}
	return &Conn{Status: answer.Status, wire: w, exited: exited}, nil
}

func exchange(w *wire, greeting *hello) (*welcome, error) {
	greeting.Version = protocolVersion
	if err := w.send(greeting); err != nil {
		return nil, err
	}
	var answer welcome
	if err := w.receive(&answer); err != nil {
		return nil, err
	}
	if answer.Refusal != "" {
		return nil, refusal(answer.Refusal)
	}
	return &answer, nil
}

// Send gives orders. A failure is not returned: it breaks the connection, which Receive reports.
func (c *Conn) Send(orders *Orders) {
	if c.wire.send(orders) != nil {
		c.Detach()
	}
}

// Receive waits for news.
func (c *Conn) Receive() (*News, error) {
	news := new(News)
	return news, c.wire.receive(news)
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

// ReadLogs asks the supervisor of a data folder for part of a log.
func ReadLogs(ctx context.Context, dir string, request *structs.LogsRequest) (*structs.LogsReply, error) {
	if request.Offset < 0 {
		return nil, structs.Errorf(structs.CodeInvalid, "the log offset %d is negative", request.Offset)
	}
	answer, err := askOnce(ctx, folder(dir), &hello{Logs: request})
	switch _, refused := errors.AsType[refusal](err); {
	case err == nil:
		return answer.Logs, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case refused:
		return nil, structs.Errorf(structs.CodeInternal, "reading the log of allocation %s: %v", request.Allocation, err)
	default:
		return nil, structs.Errorf(structs.CodeUnavailable, "the node's supervisor did not answer: %v", err)
	}
}

func askOnce(ctx context.Context, dir folder, greeting *hello) (*welcome, error) {
	w, err := dial(dir)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	defer context.AfterFunc(ctx, func() { _ = w.Close() })()
	return exchange(w, greeting)
}
