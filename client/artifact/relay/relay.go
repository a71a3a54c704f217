// Package relay lets a node's supervisor read an artifact through the node's agent.
//
// The supervisor loads a task's inputs, but only the agent can call the servers or wait for a command such as git.
// So the agent serves a Unix socket. A connection carries one msg.ArtifactRequest, and then frames up to the last.
// Serve is the agent's end, and NewReader the supervisor's. The two may be of different releases.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs/msg"
)

// frame is a piece of an artifact, or a failure if it has a Code. More is set on all but the last.
type frame struct {
	Data    []byte
	More    bool
	Code    msg.Code
	Message string
}

// socketPath lies beside the folder of artifacts, outside those that supervisors empty when they start and stop.
func socketPath(dir string) string { return dir + ".socket" }

// Handler writes the requested artifact, from the request's offset to its end.
type Handler func(ctx context.Context, request msg.ArtifactRequest, w io.Writer) error

// Serve answers requests for the artifacts in dir until ctx ends or the socket fails. It leaves nothing running.
func Serve(ctx context.Context, dir string, handle Handler) error {
	path := socketPath(dir)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := socket.Listen(path)
	if err != nil {
		return err
	}
	defer listener.Close()
	defer os.Remove(path)
	// A supervisor of the first release, which may still be loading a task's inputs, looks for the socket elsewhere.
	old := filepath.Join(filepath.Dir(path), "run", "artifacts")
	if err := os.Remove(old); err == nil {
		_ = os.Symlink(path, old) // Without the link such a task fails, and says that the agent did not answer.
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return err
		}
		serving.Go(func() { serveConn(ctx, socket.NewWire(conn), handle) })
	}
}

func serveConn(ctx context.Context, conn *socket.Wire, handle Handler) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var request msg.ArtifactRequest
	if err := panics.Catch(func() error { return conn.Receive(&request) }); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, conn) // This returns when the reader hangs up.
		cancel()
	}()
	err := panics.Catch(func() error { return handle(ctx, request, frameWriter{conn}) })
	// If the agent is stopping it sends no last frame, so that the reader tries again with the next agent.
	if ctx.Err() != nil {
		return
	}
	var last frame
	if err != nil {
		last = frame{Code: msg.CodeOf(err), Message: err.Error()}
	}
	_ = conn.Send(&last)
}

// frameWriter sends each write as a frame.
type frameWriter struct{ conn *socket.Wire }

func (w frameWriter) Write(p []byte) (int, error) {
	if err := w.conn.Send(&frame{Data: p, More: true}); err != nil {
		return 0, err
	}
	return len(p), nil
}

const (
	minBackoff = 20 * time.Millisecond
	maxBackoff = time.Second
)

// ErrInterrupted means that a read which cannot resume must begin again. A git checkout is such a read.
var ErrInterrupted = errors.New("the agent went away during the checkout")

// NewReader reads an artifact through the agent. If the agent or the servers are away, it retries for base.Timeout.
// resumable says that every read gives the same bytes, so that a retry can go on from where the last try ended.
func NewReader(ctx context.Context, base backend.Base, resumable bool) io.ReadCloser {
	out, in := io.Pipe()
	r := &receiver{Base: base, out: in, lastFrame: time.Now()}
	go func() { in.CloseWithError(r.run(ctx, resumable)) }()
	return out
}

// receiver is the supervisor's end of the socket. Its request's Offset advances with each frame.
type receiver struct {
	backend.Base
	out       io.Writer
	lastFrame time.Time
}

func (r *receiver) run(ctx context.Context, resumable bool) (err error) {
	defer panics.Recover(&err)
	for {
		err := r.receive(ctx)
		waited := time.Since(r.lastFrame)
		switch code := msg.CodeOf(err); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !code.Transient():
			return err // It is whole, or no retry would help.
		case !resumable && r.Request.Offset > 0:
			return ErrInterrupted
		case waited >= r.Timeout:
			return fmt.Errorf("gave up after %s: %w", r.Timeout, err)
		}
		// Waiting as long again doubles the wait at each try. The next try notices if ctx has ended.
		_ = pause.For(ctx, min(max(waited, minBackoff), maxBackoff))
	}
}

// receive connects once, and copies frames up to the last.
func (r *receiver) receive(ctx context.Context) error {
	conn, err := socket.Dial(socketPath(r.Dir))
	if err != nil {
		return noAnswerError(err)
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if err := conn.Send(&r.Request); err != nil {
		return noAnswerError(err)
	}
	for f := (frame{More: true}); f.More; {
		f = frame{Data: f.Data[:0]}
		if err := conn.Receive(&f); err != nil {
			return noAnswerError(err)
		}
		if f.Code != "" {
			return &msg.Error{Code: f.Code, Message: f.Message}
		}
		if _, err := r.out.Write(f.Data); err != nil {
			return err
		}
		r.Request.Offset += int64(len(f.Data))
		r.lastFrame = time.Now()
	}
	return nil
}

func noAnswerError(err error) error {
	return driver.NodeFault(msg.Errorf(msg.CodeUnavailable, "the node's agent did not answer: %v", err))
}
