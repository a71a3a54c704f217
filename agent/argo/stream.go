package argo

import (
	"context"
	"encoding/json"
	"fmt"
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
	// keepAlive keeps proxies from closing a quiet stream.
	keepAlive = 15 * time.Second
)

// stream sends messages as server-sent events, or else one a line.
type stream struct {
	mu     sync.Mutex
	out    wire.Stream
	format string
}

// stream begins a reply, and ends it when produce returns. A failure just ends it too, since the argo CLI
// would take any message for a result. It reconnects, and is then refused with the reason.
func (c *call) stream(produce func(*stream) error) error {
	if c.Bad != nil {
		return c.Bad
	}
	s := &stream{out: c.Stream(), format: "{\"result\":%s}\n"}
	ctx, stop := context.WithCancel(c.Context())
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer stop()
	c.Writer.Header().Set("Content-Type", "application/json")
	if c.Request.Header.Get("Accept") == eventStream {
		c.Writer.Header().Set("Content-Type", eventStream)
		s.format = "data: " + s.format + "\n"
		keeper.Go(func() { s.keepAlive(ctx) })
	}
	if err := s.Flush(); err != nil || c.Request.Method == http.MethodHead {
		return nil
	}
	if err := produce(s); err != nil {
		c.Logger.Debug("a stream has ended", "path", c.Request.URL.Path, "error", err)
	}
	return nil
}

func (s *stream) keepAlive(ctx context.Context) {
	for pause.For(ctx, keepAlive) == nil {
		s.mu.Lock()
		_, _ = io.WriteString(s.out, ":\n\n") // The next message reports a closed connection.
		s.mu.Unlock()
		_ = s.Flush()
	}
}

func (s *stream) send(result json.RawMessage) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := fmt.Fprintf(s.out, s.format, result)
	return err
}

// Flush is called before the stream waits.
func (s *stream) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Flush()
}

// streamNothing stands for Kubernetes' events, of which there are none.
func streamNothing(c *call) error {
	request := &msg.WorkflowsRequest{ListRequest: msg.ListRequest{Namespace: c.listed(), PageOptions: msg.PageOptions{Limit: 1}}}
	if _, err := ask(c, transport.WorkflowList, request); err != nil {
		return err
	}
	return c.stream(func(*stream) error {
		<-c.Context().Done()
		return nil
	})
}
