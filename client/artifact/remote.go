package artifact

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/internal/msgpack"

	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = time.Second
)

// errCheckoutCut means that a checkout must begin again, since no two are the same byte for byte.
var errCheckoutCut = errors.New("the agent went away during the checkout")

// remote reads through the agent, and resumes where it was if that or the servers go away for a while.
type remote struct {
	ctx     context.Context
	store   *Store
	request msg.ArtifactRequest

	decoder *codec.Decoder
	hangUp  func()
	latest  piece
	unread  []byte
	// err is final, and is io.EOF after the last piece.
	err error
}

func (l *loading) throughAgent(ctx context.Context, a *structs.Artifact) *remote {
	r := &remote{ctx: ctx, store: l.store, request: msg.ArtifactRequest{For: l.allocation}}
	r.request.Artifact = *a
	if a.Git != nil {
		r.request.Credentials = l.credentials
	}
	return r
}

func (r *remote) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.err = r.persist()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *remote) Close() error {
	if r.decoder != nil {
		r.hangUp()
		r.decoder = nil
	}
	return nil
}

// persist gets the next piece.
func (r *remote) persist() error {
	began := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := r.receive()
		if err == nil {
			r.unread = r.latest.Data
			r.request.Offset += int64(len(r.unread))
			if !r.latest.More {
				return io.EOF
			}
			return nil
		}
		_ = r.Close() // never fails
		switch code := msg.CodeOf(err); {
		case r.ctx.Err() != nil:
			return context.Cause(r.ctx)
		case code != msg.CodeUnavailable && code != msg.CodeOverloaded && code != msg.CodeOutcomeUnknown:
			return err
		case r.request.Git != nil && r.request.Offset > 0:
			return errCheckoutCut
		case time.Since(began) >= r.store.patience:
			return fmt.Errorf("gave up after %s: %w", r.store.patience, err)
		}
		select {
		case <-time.After(pause):
		case <-r.ctx.Done():
		}
	}
}

func (r *remote) receive() error {
	var err error
	if r.decoder == nil {
		err = r.ask()
	}
	if err == nil {
		r.latest = piece{Data: r.latest.Data[:0]}
		err = r.decoder.Decode(&r.latest)
	}
	if err != nil {
		return msg.Errorf(msg.CodeUnavailable, "the node's agent did not answer: %v", err)
	}
	if r.latest.Code != "" {
		return &msg.Error{Code: r.latest.Code, Message: r.latest.Message}
	}
	return nil
}

func (r *remote) ask() error {
	conn, err := socket.Dial(r.store.socket())
	if err != nil {
		return err
	}
	stop := context.AfterFunc(r.ctx, func() { _ = conn.Close() })
	r.decoder = codec.NewDecoder(bufio.NewReader(conn), msgpack.Lenient)
	r.hangUp = func() {
		stop()
		_ = conn.Close() // nothing is left to send
	}
	return codec.NewEncoder(conn, msgpack.Lenient).Encode(&r.request)
}
