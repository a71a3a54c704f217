package artifact

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"path"
	"sort"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	tarBlock = 512
	// layoutLife is how long a layout is kept after a read, for the next chunk.
	layoutLife = 30 * time.Second
)

// layout says which object each byte of a stored form comes from, so that it can be read at any offset.
// A prefix is laid out as a tarball. Bytes that no span covers are zero.
type layout struct {
	bucket *bucket
	spans  []span
	size   int64
	expiry *time.Timer
}

// span is an object, with the header that comes before it in a tarball.
type span struct {
	start, size int64
	header      []byte
	key, etag   string
}

func (s *span) end() int64 { return s.start + int64(len(s.header)) + s.size }

func (s *Store) readS3(ctx context.Context, request *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
	l, err := s.layoutFor(ctx, request)
	if err != nil {
		return nil, err
	}
	reply := chunkAt(request.Offset, l.size)
	return reply, l.fill(ctx, reply.Data, request.Offset)
}

// layoutFor looks afresh at the start of a read. Its key takes in the credentials, so nobody reads with another's.
func (s *Store) layoutFor(ctx context.Context, request *msg.ArtifactRequest) (*layout, error) {
	order, err := json.Marshal(request.ArtifactOrder)
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(order)
	if known, found := s.layouts.Load(key); found && request.Offset > 0 {
		l := known.(*layout)
		l.expiry.Reset(layoutLife)
		return l, nil
	}
	b, err := s.openBucket(request.S3, request.Credentials)
	if err != nil {
		return nil, err
	}
	l := &layout{bucket: b}
	if err := l.survey(ctx, &request.Artifact); err != nil {
		b.close()
		return nil, err
	}
	l.expiry = time.AfterFunc(layoutLife, func() {
		s.layouts.CompareAndDelete(key, l)
		b.close()
	})
	s.layouts.Store(key, l)
	return l, nil
}

func (l *layout) survey(ctx context.Context, a *structs.Artifact) error {
	b := l.bucket
	key, isPrefix := keyOf(a)
	if !isPrefix {
		info, err := b.core.StatObject(ctx, b.Bucket, key, minio.StatObjectOptions{ServerSideEncryption: b.encryption(key)})
		if err == nil {
			l.spans, l.size = []span{{size: info.Size, key: key, etag: info.ETag}}, info.Size
			return nil
		}
		err = b.explain(key, err)
		if !isAbsent(err) {
			return err
		}
	}
	prefix, top := asPrefix(key), path.Base(key)
	if err := l.add(top, true, &minio.ObjectInfo{}); err != nil {
		return err
	}
	err := b.list(ctx, prefix, func(object minio.ObjectInfo) error {
		name, isFolder, err := entryOf(prefix, object.Key)
		if err != nil || (isFolder && name == ".") {
			return err
		}
		return l.add(path.Join(top, name), isFolder, &object)
	})
	l.size += 2 * tarBlock
	return err
}

func (l *layout) add(name string, isFolder bool, object *minio.ObjectInfo) error {
	h := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: object.Size, ModTime: object.LastModified}
	if isFolder {
		h = &tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}
	}
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(h); err != nil {
		return err
	}
	added := span{start: l.size, size: h.Size, header: header.Bytes(), key: object.Key, etag: strings.Trim(object.ETag, `"`)}
	l.spans, l.size = append(l.spans, added), (added.end()+tarBlock-1)/tarBlock*tarBlock
	return nil
}

// fill reads the bytes at offset into data, which is all zero.
func (l *layout) fill(ctx context.Context, data []byte, offset int64) error {
	end := offset + int64(len(data))
	first := sort.Search(len(l.spans), func(i int) bool { return l.spans[i].end() > offset })
	for _, s := range l.spans[first:] {
		if s.start >= end {
			break
		}
		content := s.start + int64(len(s.header))
		if from := max(s.start, offset); from < content {
			copy(data[from-offset:], s.header[from-s.start:])
		}
		if from, to := max(content, offset), min(s.end(), end); from < to {
			object := &download{ctx: ctx, bucket: l.bucket, key: s.key, etag: s.etag, offset: from - content, end: to - content}
			_, err := io.ReadFull(object, data[from-offset:to-offset])
			object.close()
			if err != nil {
				return err
			}
		}
	}
	return nil
}
