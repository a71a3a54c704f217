// Package held is the default store of artifacts, in which each stays on the disk of the node that saved it.
//
// An artifact is one file in the folder held/ALLOCATION, or in kept/ALLOCATION if it outlasts its allocation.
// Other nodes read it in chunks through the servers. Start with Put and Get.
package held

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/artifact/relay"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// ChunksInFlight is how many chunks are asked for at once, which keeps a link busy across the round trip through a server.
	ChunksInFlight = 4
	// chunkTimeout is how long a chunk may take before it is asked for again.
	chunkTimeout = time.Minute
)

type nodeDisk struct {
	backend.Base
	held *structs.Held
	path string
}

// Open returns the backend of a held artifact, which may be on this node or another.
func Open(base backend.Base) (backend.Backend, error) {
	base.Request.Credentials = nil // This store needs none, and the request may go to other nodes.
	return &nodeDisk{base, base.Request.Held, fileOf(base.Dir, base.Request.Held)}, nil
}

// Folder has an allocation's artifacts in dir, except those that are Kept.
func Folder(dir string, id structs.AllocationID) string { return folderOf(dir, id, false) }

// Forget removes an allocation's artifacts from dir, except those that are Kept.
func Forget(dir string, id structs.AllocationID) error { return os.RemoveAll(Folder(dir, id)) }

// Damaged adds to an error about an artifact's bytes which file has them, and what the user can do.
func Damaged(held *structs.Held, err error) error {
	return fmt.Errorf("%w; it is the file %s of node %s, unless a drain has moved it, and the step that made it must run again", err, fileOf("artifacts", held), held.Node)
}

// Area is the folder in dir that has a folder for each allocation with artifacts that are Kept, or that are not.
func Area(dir string, kept bool) string {
	if kept {
		return filepath.Join(dir, "kept")
	}
	return filepath.Join(dir, "held")
}

func folderOf(dir string, id structs.AllocationID, kept bool) string {
	return filepath.Join(Area(dir, kept), id.String())
}

// fileOf names a file by a hash, so that no artifact's name can lead elsewhere, be too long, or differ from another only by case.
func fileOf(dir string, held *structs.Held) string {
	sum := sha256.Sum256([]byte(held.Name))
	return filepath.Join(folderOf(dir, held.Allocation, held.Kept), hex.EncodeToString(sum[:16]))
}

// goneError is not backend.ErrAbsent: the artifact did exist, so even an optional input must fail.
func (d *nodeDisk) goneError() error {
	if d.Evicted != nil && !d.held.Kept {
		if eviction := d.Evicted(d.held.Allocation); eviction != "" {
			return msg.Errorf(msg.CodeNotFound, "the artifact %q was %s; the step that made it must run again", d.held.Name, eviction)
		}
	}
	return msg.Errorf(msg.CodeNotFound, "node %s no longer has the artifact %q of allocation %s", cmp.Or(d.Request.Node, d.held.Node), d.held.Name, d.held.Allocation)
}

// Get opens the file if this node has it, and otherwise has the agent fetch it.
func (d *nodeDisk) Get(ctx context.Context, _ string) (backend.Content, error) {
	file, err := os.Open(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return backend.Content{ReadCloser: relay.NewReader(ctx, d.Base, true)}, nil
	}
	return backend.Content{ReadCloser: file}, err
}

// Put writes to a temporary file first. That lies where Forget finds it, should this process die.
func (d *nodeDisk) Put(_ context.Context, _ string, write func(io.Writer) error) (err error) {
	scratch := folderOf(d.Dir, d.held.Allocation, false)
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(scratch, "part-")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_, _, _ = file.Close(), os.Remove(file.Name()), os.Remove(d.path) // The first error says more.
		}
	}()
	if err := write(file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close(), os.MkdirAll(filepath.Dir(d.path), 0o700)); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), d.path); err != nil {
		return err
	}
	// Any of the folders on the way may be new.
	for dir := filepath.Dir(d.path); ; dir = filepath.Dir(dir) {
		if err := disk.Sync(dir); err != nil || dir == filepath.Dir(d.Dir) {
			return err
		}
	}
}

func (d *nodeDisk) Delete(context.Context, string) error {
	if err := os.Remove(d.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = syscall.Rmdir(filepath.Dir(d.path)) // This fails while the folder has other artifacts.
	// A loss of power must not bring it back. The second sync is for a folder that has gone.
	if disk.Sync(filepath.Dir(d.path)) != nil {
		_ = disk.Sync(Area(d.Dir, d.held.Kept))
	}
	return nil
}

// Stat refuses a file whose size has changed since it was saved, because a plain download would take it for the whole.
func (d *nodeDisk) Stat(context.Context, string) (backend.Object, error) {
	switch info, err := os.Stat(d.path); {
	case errors.Is(err, fs.ErrNotExist):
		return backend.Object{}, d.goneError()
	case err != nil:
		return backend.Object{}, err
	case d.Request.SHA256 != "" && info.Size() != d.Request.Bytes:
		return backend.Object{}, Damaged(d.held, fmt.Errorf("the artifact %q was saved as %d bytes, and now has %d", d.held.Name, d.Request.Bytes, info.Size()))
	default:
		return backend.Object{Size: info.Size()}, nil
	}
}

// ReadAt checks the file again, since it may be removed or damaged between two chunks.
func (d *nodeDisk) ReadAt(ctx context.Context, _ backend.Object, p []byte, offset int64) error {
	if _, err := d.Stat(ctx, ""); err != nil {
		return err
	}
	file, err := os.Open(d.path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(p, offset)
	return err
}

// Relay fetches the artifact from the node that holds it, which only the servers know, since a drain may have moved it.
// It asks ahead for chunks, up to the size that was saved.
func (d *nodeDisk) Relay(ctx context.Context, servers transport.Caller, w io.Writer) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// window has the calls for the chunks from offset on. Each function waits for its call's reply.
	var window []func() (*msg.ArtifactReply, error)
	for offset := d.Request.Offset; ; {
		for len(window) < ChunksInFlight {
			next := offset + int64(len(window))*msg.ArtifactChunkBytes
			if next > offset && next >= d.Request.Bytes {
				break
			}
			call := sync.OnceValues(func() (*msg.ArtifactReply, error) { return d.fetchChunk(ctx, servers, next) })
			calls.Go(func() { _, _ = call() })
			window = append(window, call)
		}
		reply, err := window[0]()
		if err != nil {
			return err
		}
		if _, err := w.Write(reply.Data); err != nil || !reply.More {
			return err
		}
		if len(reply.Data) == 0 {
			return msg.Errorf(msg.CodeUnavailable, "the artifact's node sent an empty chunk")
		}
		offset += int64(len(reply.Data))
		window = window[1:]
		if len(reply.Data) != msg.ArtifactChunkBytes {
			window = nil // After a short chunk, the other calls have the wrong offsets.
		}
	}
}

func (d *nodeDisk) fetchChunk(ctx context.Context, servers transport.Caller, offset int64) (_ *msg.ArtifactReply, err error) {
	defer panics.Recover(&err)
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	request := d.Request
	request.Offset = offset
	reply, err := transport.NodeArtifact.Call(ctx, servers, &request)
	if err != nil && ctx.Err() != nil {
		return nil, msg.Errorf(msg.CodeUnavailable, "the artifact's node did not answer within %s", chunkTimeout)
	}
	return reply, err
}
