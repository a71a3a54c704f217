package artifact

import (
	"context"
	"io"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// download reads one version of an object up to end, and asks for the rest if a connection breaks after some progress.
type download struct {
	ctx         context.Context
	bucket      *bucket
	key, etag   string
	offset, end int64
	body        io.ReadCloser
	progressed  bool
}

// get begins to read a whole object.
func (b *bucket) get(ctx context.Context, key string) (*download, error) {
	options := minio.GetObjectOptions{ServerSideEncryption: b.encryption(key)}
	body, info, _, err := b.core.GetObject(ctx, b.Bucket, key, options)
	if err == nil && info.Size == 0 {
		// SeaweedFS answers the GET of a prefix as that of an empty object, but not the HEAD.
		_ = body.Close() // empty
		body = nil
		info, err = b.core.StatObject(ctx, b.Bucket, key, options)
	}
	if err != nil {
		return nil, b.explain(key, err)
	}
	return &download{ctx: ctx, bucket: b, key: key, etag: info.ETag, end: info.Size, body: body}, nil
}

func (d *download) resume() error {
	options := minio.GetObjectOptions{ServerSideEncryption: d.bucket.encryption(d.key)}
	if d.etag != "" {
		_ = options.SetMatchETag(d.etag) // fails only if it is empty
	}
	err := options.SetRange(d.offset, d.end-1)
	if err == nil {
		d.body, _, _, err = d.bucket.core.GetObject(d.ctx, d.bucket.Bucket, d.key, options)
	}
	d.progressed = false
	return d.bucket.explain(d.key, err)
}

func (d *download) Read(p []byte) (int, error) {
	if d.offset == d.end {
		return 0, io.EOF
	}
	if d.body == nil {
		if err := d.resume(); err != nil {
			return 0, err
		}
	}
	n, err := d.body.Read(p)
	d.offset += int64(n)
	d.progressed = d.progressed || n > 0
	switch {
	case err == nil || d.offset == d.end:
		return n, nil
	case d.end < 0 && err == io.EOF: // the store did not say how long it is
		return n, err
	case d.end < 0 || !d.progressed:
		return n, d.bucket.explain(d.key, err)
	}
	d.close()
	return n, nil
}

func (d *download) close() {
	if d.body != nil {
		_ = d.body.Close() // only read
		d.body = nil
	}
}

// fetchS3 takes the object with the key, or else all those under it, which are not unpacked.
func (l *loading) fetchS3(ctx context.Context, a *structs.Artifact) (string, error) {
	b, err := l.store.openBucket(a.S3, l.credentials)
	if err != nil {
		return "", err
	}
	defer b.close()
	key, isPrefix := keyOf(a)
	if !isPrefix {
		object, err := b.get(ctx, key)
		if err == nil {
			defer object.close()
			if a.SubPath != "" {
				a = &structs.Artifact{Packing: a.Packing}
			}
			return l.receive(ctx, a, object)
		}
		if !isAbsent(err) || (a.SHA256 != "" && a.SubPath == "") {
			return "", err
		}
	}
	prefix := asPrefix(key)
	return l.grow(func(t *tree) error {
		return b.list(ctx, prefix, func(listed minio.ObjectInfo) error { return b.copyTo(ctx, t, prefix, &listed) })
	})
}

// entryOf names an object within a prefix. One whose key ends in a slash stands for a folder.
func entryOf(prefix, key string) (name string, isFolder bool, err error) {
	name, err = entryName(strings.TrimLeft(strings.TrimPrefix(key, prefix), "/"))
	return name, strings.HasSuffix(key, "/"), err
}

func (b *bucket) copyTo(ctx context.Context, t *tree, prefix string, listed *minio.ObjectInfo) error {
	name, isFolder, err := entryOf(prefix, listed.Key)
	if err != nil {
		return err
	}
	if isFolder {
		return t.folder(name, 0o755)
	}
	object, err := b.get(ctx, listed.Key)
	if isAbsent(err) {
		return msg.Errorf(msg.CodeConflict, "%s went away while its folder was read", b.name(listed.Key))
	}
	if err != nil {
		return err
	}
	defer object.close()
	return t.file(name, 0o644, listed.LastModified, object)
}
