package argo

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	eventStream = "text/event-stream"
	// keepAliveInterval is short enough that proxies do not close a quiet stream.
	keepAliveInterval = 15 * time.Second
)

// stream sends messages as server-sent events, or else as one JSON object a line.
type stream struct {
	mu  sync.Mutex
	out wire.Stream
	// before and after wrap a message's JSON.
	before, after string
	// broken is set if a message has broken off.
	broken error
}

// stream begins a streamed reply, and ends it when produce returns. An error is not sent, since the argo CLI takes any
// message for a result. The CLI reconnects instead, and that request is refused with the reason.
func (c *call) stream(produce func(*stream) error) error {
	if c.Bad != nil {
		return c.Bad
	}
	s := &stream{out: c.Stream(), before: `{"result":`, after: "}\n"}
	ctx, stop := context.WithCancel(c.Context())
	var pinger sync.WaitGroup
	defer pinger.Wait()
	defer stop()
	c.Writer.Header().Set("Content-Type", "application/json")
	if c.Request.Header.Get("Accept") == eventStream {
		c.Writer.Header().Set("Content-Type", eventStream)
		s.before, s.after = "data: "+s.before, s.after+"\n"
		pinger.Go(func() { s.keepAlive(ctx) })
	}
	if err := s.Flush(); err != nil || c.Request.Method == http.MethodHead {
		return nil
	}
	if err := produce(s); err != nil {
		c.Logger.Debug("a stream has ended", "path", c.Request.URL.Path, "error", err)
	}
	if s.broken != nil {
		c.Abort(s.broken)
	}
	return nil
}

// keepAlive sends an empty comment now and then. It ignores failures, since the next message reports a closed connection.
func (s *stream) keepAlive(ctx context.Context) {
	for pause.For(ctx, keepAliveInterval) == nil {
		s.mu.Lock()
		_, _ = io.WriteString(s.out, ":\n\n")
		_ = s.out.Flush()
		s.mu.Unlock()
	}
}

// send writes a message as it encodes it.
func (s *stream) send(result any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := io.WriteString(s.out, s.before); err != nil {
		return err
	}
	if err := wire.WriteJSON(s.out, result); err != nil {
		s.broken = err
		return err
	}
	_, err := io.WriteString(s.out, s.after)
	return err
}

// Flush sends what is buffered. The producer calls it before it waits.
func (s *stream) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Flush()
}

// streamNoEvents serves the stream of Kubernetes' events, of which Weir has none. It lists one workflow only to check the caller's rights.
func streamNoEvents(c *call) error {
	request := &msg.WorkflowsRequest{ListRequest: msg.ListRequest{Namespace: c.listNamespace(), PageOptions: msg.PageOptions{Limit: 1}}}
	if _, err := ask(c, transport.WorkflowList, request); err != nil {
		return err
	}
	return c.stream(func(*stream) error {
		<-c.Context().Done()
		return nil
	})
}
