package artifact

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"path"
	"sort"
	"time"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	tarBlockBytes = 512
	// layoutTTL is how long a layout is kept after a chunk was read, for the next chunk.
	layoutTTL = 30 * time.Second
)

// Read returns one chunk of an artifact as it is stored (its stored form), for a user's download or for another node.
// All but the last chunk are full. The artifact must be on this node or in a repository.
func (s *Store) Read(ctx context.Context, request *msg.ArtifactRequest) (_ *msg.ArtifactReply, err error) {
	defer panics.Recover(&err)
	if request.Offset < 0 {
		return nil, msg.Errorf(msg.CodeInvalid, "the artifact offset %d is negative", request.Offset)
	}
	var reply *msg.ArtifactReply
	l, err := s.layoutFor(ctx, request)
	if err == nil {
		reply, err = l.readChunk(ctx, request.Offset)
	}
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, backend.ErrAbsent):
		return nil, msg.Errorf(msg.CodeNotFound, "%v", err)
	}
	return nil, msg.Errorf(msg.CodeOf(err), "%v", err)
}

// layout says which object each byte of a stored form comes from, so that it can be read at any offset.
// A folder of objects is laid out as a tarball, whose padding is the bytes that no span covers.
type layout struct {
	backend backend.Backend
	spans   []span
	size    int64
	expiry  *time.Timer
}

// span is one object in a layout, after its header if the layout is a tarball.
type span struct {
	start  int64
	header []byte
	object backend.Object
}

func (s *span) end() int64 { return s.start + int64(len(s.header)) + s.object.Size }

// layoutFor makes a new layout for a read's first chunk, and caches it for the others.
// The cache's key covers the credentials, so that nobody reads with another's.
func (s *Store) layoutFor(ctx context.Context, request *msg.ArtifactRequest) (*layout, error) {
	order, err := json.Marshal(request.ArtifactOrder)
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(order)
	if cached, found := s.layouts.Load(key); found && request.Offset > 0 {
		l := cached.(*layout)
		l.expiry.Reset(layoutTTL)
		return l, nil
	}
	b, err := s.openBackend(*request)
	if err != nil {
		return nil, err
	}
	l := &layout{backend: b}
	if err := l.addArtifact(ctx, &request.Artifact); err != nil {
		b.Close()
		return nil, err
	}
	l.expiry = time.AfterFunc(layoutTTL, func() {
		s.layouts.CompareAndDelete(key, l)
		b.Close()
	})
	s.layouts.Store(key, l)
	return l, nil
}

// addArtifact lays out the artifact's object, or else the folder of objects below its key.
func (l *layout) addArtifact(ctx context.Context, a *structs.Artifact) error {
	address := a.Address()
	if !isPrefix(a) {
		object, err := l.backend.Stat(ctx, address.Key)
		if !errors.Is(err, backend.ErrAbsent) {
			l.spans, l.size = []span{{object: object}}, object.Size
			return err
		}
	}
	top := path.Base(address.Key)
	if err := l.addTarEntry(top, true, backend.Object{}); err != nil {
		return err
	}
	err := listFolder(ctx, l.backend, address, func(object backend.Object) error {
		name, isFolder, err := entryOf(address, object)
		if err != nil || (isFolder && name == ".") {
			return err
		}
		return l.addTarEntry(path.Join(top, name), isFolder, object)
	})
	l.size += 2 * tarBlockBytes // Two empty blocks end a tarball.
	return err
}

func (l *layout) addTarEntry(name string, isFolder bool, object backend.Object) error {
	h := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: object.Size, ModTime: object.Modified}
	if isFolder {
		h = &tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}
		object.Size = 0
	}
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(h); err != nil {
		return err
	}
	added := span{start: l.size, header: header.Bytes(), object: object}
	l.spans = append(l.spans, added)
	l.size = (added.end() + tarBlockBytes - 1) / tarBlockBytes * tarBlockBytes
	return nil
}

// readChunk copies from each span the part of its header and of its object that lies within the chunk at offset.
func (l *layout) readChunk(ctx context.Context, offset int64) (*msg.ArtifactReply, error) {
	data := make([]byte, min(max(l.size-offset, 0), msg.ArtifactChunkBytes))
	end := offset + int64(len(data))
	first := sort.Search(len(l.spans), func(i int) bool { return l.spans[i].end() > offset })
	for _, s := range l.spans[first:] {
		if s.start >= end {
			break
		}
		objectStart := s.start + int64(len(s.header))
		if from := max(s.start, offset); from < objectStart {
			copy(data[from-offset:], s.header[from-s.start:])
		}
		if from, to := max(objectStart, offset), min(s.end(), end); from < to {
			if err := l.backend.ReadAt(ctx, s.object, data[from-offset:to-offset], from-objectStart); err != nil {
				return nil, err
			}
		}
	}
	return &msg.ArtifactReply{Data: data, More: end < l.size}, nil
}
