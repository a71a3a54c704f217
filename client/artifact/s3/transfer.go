package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/structs/limits"
)

func (b *bucket) Get(ctx context.Context, key string) (backend.Content, error) {
	options := minio.GetObjectOptions{ServerSideEncryption: b.encryptionOf(key)}
	body, info, _, err := b.core.GetObject(ctx, b.Bucket, key, options)
	if err == nil && info.Size == 0 {
		// SeaweedFS answers the GET of a prefix as if it were an empty object. Only a HEAD tells the two apart.
		_ = body.Close()
		body = nil
		info, err = b.core.StatObject(ctx, b.Bucket, key, options)
	}
	if err != nil {
		return backend.Content{}, b.wrap(key, err)
	}
	return backend.Content{ReadCloser: &download{ctx: ctx, bucket: b, key: key, etag: info.ETag, end: info.Size, body: body}}, nil
}

func (b *bucket) ReadAt(ctx context.Context, object backend.Object, p []byte, offset int64) error {
	d := &download{ctx: ctx, bucket: b, key: object.Key, etag: object.ETag, offset: offset, end: offset + int64(len(p))}
	defer d.Close()
	_, err := io.ReadFull(d, p)
	return err
}

// download reads a range of one version of an object. If a connection breaks after bringing some bytes, it asks for the rest.
type download struct {
	ctx       context.Context
	bucket    *bucket
	key, etag string
	// end is negative if the server did not say how long the object is.
	offset, end int64
	// body is nil between requests. progressed is set once the present one has brought some bytes.
	body       io.ReadCloser
	progressed bool
}

func (d *download) requestRest() error {
	options := minio.GetObjectOptions{ServerSideEncryption: d.bucket.encryptionOf(d.key)}
	_ = options.SetMatchETag(d.etag) // This fails, and sets nothing, only if there is no ETag.
	err := options.SetRange(d.offset, d.end-1)
	if err == nil {
		d.body, _, _, err = d.bucket.core.GetObject(d.ctx, d.bucket.Bucket, d.key, options)
	}
	d.progressed = false
	return d.bucket.wrap(d.key, err)
}

func (d *download) Read(p []byte) (int, error) {
	if d.offset == d.end {
		return 0, io.EOF
	}
	if d.body == nil {
		if err := d.requestRest(); err != nil {
			return 0, err
		}
	}
	n, err := d.body.Read(p)
	d.offset += int64(n)
	d.progressed = d.progressed || n > 0
	switch {
	case err == nil || d.offset == d.end:
		return n, nil
	case d.end < 0 && err == io.EOF:
		return n, err
	case d.end < 0 || !d.progressed:
		return n, d.bucket.wrap(d.key, err)
	}
	return n, d.Close() // The next Read asks for the rest.
}

func (d *download) Close() error {
	if d.body != nil {
		_ = d.body.Close()
		d.body = nil
	}
	return nil
}

// These are S3's rules for a multipart upload. Cloudflare R2 adds that all parts but the last have one size, and the last is no larger.
const (
	maxParts     = 10_000
	minPartBytes = 5 << 20
)

// partBytes is the size of every part but the last, and so what an upload keeps in memory. An artifact's size is not known
// until it is packed, so this is the fewest whole MiB with which the largest artifact fits.
func partBytes() int {
	const mib = 1 << 20
	return max(minPartBytes, (limits.ArtifactBytes.Max+maxParts*mib-1)/(maxParts*mib)*mib)
}

func (b *bucket) Put(ctx context.Context, key string, write func(io.Writer) error) error {
	if err := b.createIfAsked(ctx); err != nil {
		return err
	}
	options := minio.PutObjectOptions{ContentType: b.ContentType(key), ServerSideEncryption: b.encryptionOf(key), DisableContentSha256: true}
	u := &upload{ctx: ctx, bucket: b, key: key, options: options}
	err := write(u)
	if err == nil {
		err = b.wrap(key, u.finish())
	}
	if err != nil && u.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backend.UndoTimeout)
		defer cancel()
		_ = b.core.AbortMultipartUpload(ctx, b.Bucket, key, u.id) // The first error says more.
	}
	return err
}

// createIfAsked makes a missing bucket before the first upload, if the location has createBucketIfNotPresent.
func (b *bucket) createIfAsked(ctx context.Context) error {
	if b.CreateBucketIfNotPresent == nil || b.created {
		return nil
	}
	b.created = true
	if exists, err := b.core.BucketExists(ctx, b.Bucket); err == nil && exists {
		return nil
	}
	err := b.core.MakeBucket(ctx, b.Bucket, minio.MakeBucketOptions{Region: b.Region, ObjectLocking: b.CreateBucketIfNotPresent.ObjectLocking})
	if code := errorCode(err); code == minio.BucketAlreadyOwnedByYou || code == minio.BucketAlreadyExists {
		return nil
	}
	return b.wrap("", err)
}

// upload is an object that is being written. Once it outgrows one part it becomes a multipart upload, and has an id.
type upload struct {
	ctx     context.Context
	bucket  *bucket
	key, id string
	options minio.PutObjectOptions
	// part has not been sent yet, and parts have.
	part  []byte
	parts []minio.CompletePart
}

// Write sends a full part only when more follows, so that the last part is never empty.
func (u *upload) Write(p []byte) (written int, _ error) {
	full := partBytes()
	for written < len(p) {
		if len(u.part) == full {
			if err := u.sendPart(); err != nil {
				return written, u.bucket.wrap(u.key, err)
			}
		}
		n := min(len(p)-written, full-len(u.part))
		if size := len(u.part) + n; size > cap(u.part) {
			// Growing in small steps, as append does, would leave several parts' worth of garbage.
			u.part = append(make([]byte, 0, min(4*size, full)), u.part...)
		}
		u.part = append(u.part, p[written:written+n]...)
		written += n
	}
	return written, nil
}

// checksums let the server check the part. They replace minio-go's chunked signatures, which not all servers decode.
func (u *upload) checksums() (md5Base64, sha256Hex string) {
	md5Sum, sha256Sum := md5.Sum(u.part), sha256.Sum256(u.part)
	return base64.StdEncoding.EncodeToString(md5Sum[:]), hex.EncodeToString(sha256Sum[:])
}

// customerKey returns the encryption that each later request of a multipart upload must repeat. Only a customer key is repeated.
func (u *upload) customerKey() encrypt.ServerSide {
	if sse := u.options.ServerSideEncryption; sse != nil && sse.Type() == encrypt.SSEC {
		return sse
	}
	return nil
}

func (u *upload) sendPart() (err error) {
	b := u.bucket
	if u.id == "" {
		if u.id, err = b.core.NewMultipartUpload(u.ctx, b.Bucket, u.key, u.options); err != nil {
			return err
		}
	}
	number := len(u.parts) + 1
	options := minio.PutObjectPartOptions{SSE: u.customerKey(), DisableContentSha256: true}
	options.Md5Base64, options.Sha256Hex = u.checksums()
	sent, err := b.core.PutObjectPart(u.ctx, b.Bucket, u.key, u.id, number, bytes.NewReader(u.part), int64(len(u.part)), options)
	if err != nil {
		return err
	}
	u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: sent.ETag})
	u.part = u.part[:0]
	return nil
}

func (u *upload) finish() error {
	b := u.bucket
	if u.id == "" {
		md5Sum, sha256Sum := u.checksums()
		_, err := b.core.PutObject(u.ctx, b.Bucket, u.key, bytes.NewReader(u.part), int64(len(u.part)), md5Sum, sha256Sum, u.options)
		return err
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	_, err := b.core.CompleteMultipartUpload(u.ctx, b.Bucket, u.key, u.id, u.parts, minio.PutObjectOptions{ServerSideEncryption: u.customerKey()})
	return err
}
