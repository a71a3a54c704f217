package artifact

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/msgpack"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// chunksInFlight keeps a link busy across the round trip through a server.
	chunksInFlight = 4
	// chunkPatience is how long a chunk may take before it is asked for again.
	chunkPatience = time.Minute
)

// relay is the agent's end of the socket.
type relay struct {
	store   *Store
	node    structs.NodeID
	servers transport.Caller
}

// Relay does for the supervisor's Store what only the agent can: it reads from other nodes, and runs git.
// It returns when ctx ends or the socket fails, and leaves nothing running.
func (s *Store) Relay(ctx context.Context, node structs.NodeID, servers transport.Caller) error {
	if err := os.MkdirAll(filepath.Dir(s.socket()), 0o700); err != nil {
		return err
	}
	if err := os.Remove(s.socket()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = driver.RemoveAll(s.checkouts()) // what a killed agent left is in nobody's way
	listener, err := socket.Listen(s.socket())
	if err != nil {
		return err
	}
	defer listener.Close()
	defer os.Remove(s.socket())
	s.linkSocket()
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	r := &relay{store: s, node: node, servers: servers}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		serving.Go(func() { r.serve(ctx, conn) })
	}
}

func (r *relay) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var request msg.ArtifactRequest
	if codec.NewDecoder(bufio.NewReader(conn), msgpack.Lenient).Decode(&request) != nil {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, conn) // until the reader hangs up
		cancel()
	}()
	out := newPieceWriter(conn)
	var err error
	switch {
	case request.Git != nil:
		err = r.store.checkOut(ctx, &request.ArtifactOrder, out)
	case request.Held == nil:
		err = msg.Errorf(msg.CodeInvalid, "the agent does not relay an artifact in %s", kind(&request.Place))
	case request.Held.Node == r.node:
		err = gone(request.Held)
	default:
		request.Node = r.node
		err = r.pull(ctx, request, out)
	}
	// Without a last piece the reader tries again, as it should when the agent is only going away.
	if ctx.Err() != nil {
		return
	}
	var last piece
	if err != nil {
		last = piece{Code: msg.CodeOf(err), Message: err.Error()}
	}
	_ = out.send(&last)
}

type pieceWriter struct {
	buffered *bufio.Writer
	encoder  *codec.Encoder
}

func newPieceWriter(conn io.Writer) *pieceWriter {
	buffered := bufio.NewWriter(conn)
	return &pieceWriter{buffered, codec.NewEncoder(buffered, msgpack.Lenient)}
}

func (w *pieceWriter) send(p *piece) error {
	if err := w.encoder.Encode(p); err != nil {
		return err
	}
	return w.buffered.Flush()
}

func (w *pieceWriter) Write(p []byte) (int, error) {
	if err := w.send(&piece{Data: p, More: true}); err != nil {
		return 0, err
	}
	return len(p), nil
}

// chunk is a read under way.
type chunk struct {
	offset int64
	done   chan struct{}
	reply  *msg.ArtifactReply
	err    error
}

// pull writes an artifact from the request's offset to its end, asking ahead for as much as is known to exist.
func (r *relay) pull(ctx context.Context, request msg.ArtifactRequest, out io.Writer) error {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var window []*chunk
	for {
		for len(window) == 0 || (len(window) < chunksInFlight && request.Offset < request.Bytes) {
			c, asked := &chunk{offset: request.Offset, done: make(chan struct{})}, request
			asking.Go(func() {
				defer close(c.done)
				c.reply, c.err = r.ask(ctx, &asked)
			})
			window = append(window, c)
			request.Offset += msg.ArtifactChunkBytes
		}
		c := window[0]
		window[0], window = nil, window[1:]
		<-c.done
		if c.err != nil {
			return c.err
		}
		if _, err := out.Write(c.reply.Data); err != nil || !c.reply.More {
			return err
		}
		switch n := len(c.reply.Data); {
		case n == 0:
			return msg.Errorf(msg.CodeUnavailable, "node %s sent an empty chunk", request.Held.Node)
		case n != msg.ArtifactChunkBytes:
			window, request.Offset = nil, c.offset+int64(n)
		}
	}
}

func (r *relay) ask(ctx context.Context, request *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
	ctx, cancel := context.WithTimeout(ctx, chunkPatience)
	defer cancel()
	reply, err := transport.NodeArtifact.Call(ctx, r.servers, request)
	if err != nil && ctx.Err() != nil {
		return nil, msg.Errorf(msg.CodeUnavailable, "node %s did not answer within %s", request.Held.Node, chunkPatience)
	}
	return reply, err
}
