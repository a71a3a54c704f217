package proto

import (
	"context"
	"errors"
	"time"

	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/structs/msg"
)

// HelloTimeout bounds the wait for a Welcome, which may follow a long recovery.
const HelloTimeout = time.Minute

// refusal is a supervisor's own account of why it cannot serve the caller.
type refusal string

func (r refusal) Error() string { return string(r) }

// IsRefusal reports whether a supervisor answered and said no. Any other error means that none answered.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

// exchange sends the Hello and waits for the Welcome. It closes the wire if ctx ends first.
func exchange(ctx context.Context, w *socket.Wire, hello Hello) (answer Welcome, _ error) {
	defer context.AfterFunc(ctx, func() { _ = w.Close() })()
	hello.Version = Version
	if err := w.Send(&hello); err != nil {
		return answer, err
	}
	err := w.Receive(&answer)
	if err == nil && answer.Refusal != "" {
		err = refusal(answer.Refusal)
	}
	return answer, err
}

// AskLogs asks the supervisor at a socket for part of a log, over a connection of its own. finished is as in a Hello.
func AskLogs(ctx context.Context, path string, request *msg.LogsRequest, finished bool) (Welcome, error) {
	conn, err := socket.Dial(path)
	if err != nil {
		return Welcome{}, err
	}
	defer conn.Close()
	return exchange(ctx, conn, Hello{Logs: request, Finished: finished})
}

// Conn is an agent's connection to its supervisor.
type Conn struct {
	Status Status
	// Exited is closed once a supervisor that this agent started has exited. It is nil for any other.
	Exited <-chan struct{}
	path   string
	wire   *socket.Wire
}

// Attach makes the caller the agent of the supervisor that listens at path.
func Attach(path string, hello Hello) (*Conn, error) {
	conn, err := socket.Dial(path)
	if err != nil {
		return nil, err
	}
	return Greet(conn, path, hello)
}

// Greet is Attach over a wire that is already open. It closes the wire if it fails.
func Greet(w *socket.Wire, path string, hello Hello) (*Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), HelloTimeout)
	defer cancel()
	answer, err := exchange(ctx, w, hello)
	if err != nil {
		_ = w.Close()
		return nil, err
	}
	return &Conn{Status: answer.Status, path: path, wire: w}, nil
}

// Send gives orders. A failure ends the connection, which Receive then reports.
func (c *Conn) Send(orders *Orders) {
	if err := c.wire.Send(orders); err != nil {
		c.Detach()
	}
}

// SendWithin is Send, with a full socket counting as a failure after the timeout.
func (c *Conn) SendWithin(timeout time.Duration, orders *Orders) {
	_ = c.wire.SetWriteDeadline(time.Now().Add(timeout)) // If the wire is closed, Send fails too.
	c.Send(orders)
}

func (c *Conn) Receive() (*News, error) {
	news := new(News)
	return news, c.wire.Receive(news)
}

// Detach says that no more orders follow. Receive fails once the supervisor has read the last of them
// and, if it has no tasks left, has exited.
func (c *Conn) Detach() { _ = c.wire.CloseWrite() }

func (c *Conn) Close() { _ = c.wire.Close() }

// ReadLogs answers the servers' request for part of a log, with errors that they understand.
func (c *Conn) ReadLogs(ctx context.Context, request *msg.LogsRequest, finished bool) (*msg.LogsReply, error) {
	if request.Offset < 0 {
		return nil, msg.Errorf(msg.CodeInvalid, "the log offset %d is negative", request.Offset)
	}
	answer, err := AskLogs(ctx, c.path, request, finished)
	switch {
	case err == nil:
		return answer.Logs, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case IsRefusal(err):
		return nil, msg.Errorf(msg.CodeInternal, "reading the log of allocation %s: %v", request.Allocation, err)
	default:
		return nil, msg.Errorf(msg.CodeUnavailable, "the node's supervisor did not answer: %v", err)
	}
}
