package artifact

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/weirflow/weir/structs"
)

// An upload has one part in memory. S3 takes 10,000 parts, so after the first few they are large enough for artifact-bytes.
const (
	smallPartBytes = 8 << 20
	smallParts     = 1000
	largePartBytes = 32 << 20
	// undoPatience bounds the removal of what a failed save has stored.
	undoPatience = 10 * time.Second
)

func (s *Store) saveS3(ctx context.Context, out *structs.ArtifactOutput, left *export, write func(io.Writer) error) error {
	b, err := s.openBucket(out.S3, out.Credentials)
	if err != nil {
		return err
	}
	defer b.close()
	if err := b.create(ctx); err != nil {
		return err
	}
	if left.isFolder() && out.Packing == structs.PackingNone {
		return b.putFolder(ctx, left)
	}
	return b.put(ctx, b.Key, write)
}

func (b *bucket) create(ctx context.Context) error {
	if b.CreateBucketIfNotPresent == nil {
		return nil
	}
	if exists, err := b.core.BucketExists(ctx, b.Bucket); err == nil && exists {
		return nil
	}
	err := b.core.MakeBucket(ctx, b.Bucket, minio.MakeBucketOptions{Region: b.Region, ObjectLocking: b.CreateBucketIfNotPresent.ObjectLocking})
	if code := s3Code(err); code == minio.BucketAlreadyOwnedByYou || code == minio.BucketAlreadyExists {
		return nil
	}
	return b.explain("", err)
}

// putFolder stores each file under its own key. A link is refused, since leaving it out would lose it unnoticed.
// Folders are left out, except that an artifact with no file at all is marked, so that it is not taken for missing.
func (b *bucket) putFolder(ctx context.Context, left *export) error {
	var stored []string
	err := left.each(func(h *tar.Header) error {
		if h.Typeflag == tar.TypeLink || h.Typeflag == tar.TypeSymlink {
			return linkRefusal(h, "a folder in S3")
		}
		if h.Typeflag != tar.TypeReg {
			return nil
		}
		key := asPrefix(b.Key) + strings.TrimPrefix(h.Name, left.top.Name+"/")
		err := b.put(ctx, key, func(w io.Writer) error {
			_, err := io.Copy(w, left)
			return err
		})
		if err == nil {
			stored = append(stored, key)
		}
		return err
	})
	if err == nil && len(stored) == 0 {
		return b.put(ctx, asPrefix(b.Key), func(io.Writer) error { return nil })
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoPatience)
		defer cancel()
		for _, key := range stored {
			_ = b.remove(ctx, key) // the first error says more
		}
	}
	return err
}

// put stores what write writes as one object, or nothing.
func (b *bucket) put(ctx context.Context, key string, write func(io.Writer) error) error {
	u := &upload{ctx: ctx, bucket: b, key: key, options: minio.PutObjectOptions{ServerSideEncryption: b.encryption(key), DisableContentSha256: true}}
	err := write(u)
	if err == nil {
		err = b.explain(key, u.finish())
	}
	if err != nil && u.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoPatience)
		defer cancel()
		_ = b.core.AbortMultipartUpload(ctx, b.Bucket, key, u.id) // the first error says more
	}
	return err
}

// upload is an object on its way. It becomes a multipart upload once it has outgrown one part.
type upload struct {
	ctx     context.Context
	bucket  *bucket
	key, id string
	options minio.PutObjectOptions
	part    []byte
	parts   []minio.CompletePart
}

func (u *upload) Write(p []byte) (int, error) {
	full := smallPartBytes
	if len(u.parts) >= smallParts {
		full = largePartBytes
	}
	if len(u.part) >= full {
		if err := u.sendPart(); err != nil {
			return 0, u.bucket.explain(u.key, err)
		}
	}
	u.part = append(u.part, p...)
	return len(p), nil
}

// sums are for the store to check the part by. They replace minio-go's chunked signatures, which not all stores decode.
func (u *upload) sums() (md5Base64, sha256Hex string) {
	short, long := md5.Sum(u.part), sha256.Sum256(u.part)
	return base64.StdEncoding.EncodeToString(short[:]), hex.EncodeToString(long[:])
}

// customerKey is the only kind of encryption that is repeated after the start of a multipart upload.
func (u *upload) customerKey() encrypt.ServerSide {
	if sse := u.options.ServerSideEncryption; sse != nil && sse.Type() == encrypt.SSEC {
		return sse
	}
	return nil
}

func (u *upload) sendPart() (err error) {
	b := u.bucket
	if u.id == "" {
		u.id, err = b.core.NewMultipartUpload(u.ctx, b.Bucket, u.key, u.options)
		if err != nil {
			return err
		}
	}
	number, options := len(u.parts)+1, minio.PutObjectPartOptions{SSE: u.customerKey(), DisableContentSha256: true}
	options.Md5Base64, options.Sha256Hex = u.sums()
	sent, err := b.core.PutObjectPart(u.ctx, b.Bucket, u.key, u.id, number, bytes.NewReader(u.part), int64(len(u.part)), options)
	if err != nil {
		return err
	}
	u.parts, u.part = append(u.parts, minio.CompletePart{PartNumber: number, ETag: sent.ETag}), u.part[:0]
	return nil
}

func (u *upload) finish() error {
	b := u.bucket
	if u.id == "" {
		short, long := u.sums()
		_, err := b.core.PutObject(u.ctx, b.Bucket, u.key, bytes.NewReader(u.part), int64(len(u.part)), short, long, u.options)
		return err
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	_, err := b.core.CompleteMultipartUpload(u.ctx, b.Bucket, u.key, u.id, u.parts, minio.PutObjectOptions{ServerSideEncryption: u.customerKey()})
	return err
}
