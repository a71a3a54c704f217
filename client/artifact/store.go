// Package artifact moves artifacts on a node: from a store to a task's path, and from a task to a store.
//
// Each kind of store is a package below this one that implements backend.Backend, and only moves bytes.
// This package does the rest for all of them: packing, unpacking, checksums, limits, and folders in a repository.
// Everything is streamed. Start with Store.Load and Store.Save.
package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/artifact/git"
	"github.com/weirflow/weir/client/artifact/held"
	"github.com/weirflow/weir/client/artifact/http"
	"github.com/weirflow/weir/client/artifact/relay"
	"github.com/weirflow/weir/client/artifact/s3"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// backends has a line for each kind of store, under the Kind of its locations.
var backends = map[string]func(backend.Base) (backend.Backend, error){
	"git":  git.Open,
	"held": held.Open,
	"http": http.Open,
	"raw":  openRaw,
	"s3":   s3.Open,
}

// Store is a node's access to artifacts, wherever they are. All its state is on disk, so the agent and the supervisor each have one.
type Store struct {
	// Evicted is as in backend.Base. Only the agent sets it, before the Store is used.
	Evicted func(structs.AllocationID) string

	dir     string
	timeout time.Duration
	backoff time.Duration
	// layouts caches a *layout for each artifact that Read has lately been asked for.
	layouts sync.Map
}

// Open returns the Store in a client's data folder. It touches nothing until it is used.
func Open(clientDataDir string) *Store {
	return &Store{dir: datadir.Slot{Root: clientDataDir}.Artifacts(), timeout: msg.ArtifactTimeout, backoff: time.Second}
}

// openBackend opens the store at the location of the request's artifact.
func (s *Store) openBackend(request msg.ArtifactRequest) (backend.Backend, error) {
	for _, ref := range request.Secrets() {
		if _, given := request.Credentials[structs.CredentialKey(ref)]; !given && !ref.Optional {
			return nil, fmt.Errorf("the node was not given the key %q of the Secret %q", ref.Key, ref.Name)
		}
	}
	base := backend.Base{Request: request, Dir: s.dir, Timeout: s.timeout, Backoff: s.backoff, Evicted: s.Evicted}
	if open := backends[request.Address().Kind]; open != nil {
		return open(base)
	}
	return &base, nil // It refuses every operation.
}

// Delete removes an artifact from the node or from a repository. One that is not there is no error.
func (s *Store) Delete(ctx context.Context, order structs.ArtifactOrder) (err error) {
	defer panics.Recover(&err)
	b, err := s.openBackend(msg.ArtifactRequest{ArtifactOrder: order})
	if err != nil {
		return err
	}
	defer b.Close()
	remove := func(object backend.Object) error { return ignoreMissing(b.Delete(ctx, object.Key)) }
	if isPrefix(&order.Artifact) {
		return ignoreMissing(listFolder(ctx, b, order.Address(), remove))
	}
	return remove(backend.Object{Key: order.Address().Key})
}

func ignoreMissing(err error) error {
	if _, noBucket := errors.AsType[*backend.NoBucketError](err); noBucket || errors.Is(err, backend.ErrAbsent) {
		return nil
	}
	return err
}

// Forget removes the artifacts that the node holds for an allocation, except those that are Kept.
func (s *Store) Forget(id structs.AllocationID) error { return held.Forget(s.dir, id) }

// Relay runs in the agent, and does for the supervisor's Store what only the agent can: it reads from other nodes, and runs git.
// It returns when ctx ends or its socket fails, and leaves nothing running.
func (s *Store) Relay(ctx context.Context, node structs.NodeID, servers transport.Caller) error {
	git.RemoveCheckouts(s.dir)
	return relay.Serve(ctx, s.dir, func(ctx context.Context, request msg.ArtifactRequest, w io.Writer) error {
		request.Node = node
		b, err := s.openBackend(request)
		if err != nil {
			return err
		}
		defer b.Close()
		return b.Relay(ctx, servers, w)
	})
}

// rawText is the store of an artifact whose content is written in the spec.
type rawText struct{ backend.Base }

func openRaw(base backend.Base) (backend.Backend, error) { return &rawText{base}, nil } //nolint:unparam // the type of backends

func (r *rawText) Get(context.Context, string) (backend.Content, error) {
	return backend.Content{ReadCloser: io.NopCloser(strings.NewReader(r.Request.Raw.Data))}, nil
}

// contextReader is a reader that fails once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.Reader.Read(p)
}
