// Package s3 is the store of artifacts in an S3 bucket. Start with Open; transfer.go has the downloads and uploads.
package s3

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/spec"
)

type bucket struct {
	backend.Base
	*spec.S3Artifact
	core      *minio.Core
	transport *http.Transport
	// encryption is how the server is to encrypt every object, unless the location has a customer key. It may be nil.
	encryption encrypt.ServerSide
	// created is set once an upload has made sure that the bucket exists.
	created bool
}

var addressingStyles = map[string]minio.BucketLookupType{"": minio.BucketLookupAuto, "path": minio.BucketLookupPath, "virtual-hosted": minio.BucketLookupDNS}

// Open returns the backend of an artifact in S3. It uses only the location's Secrets, never the node's own
// cloud identity. Without Secrets, its requests are anonymous.
func Open(base backend.Base) (_ backend.Backend, err error) {
	b := &bucket{Base: base, S3Artifact: base.Request.S3, transport: base.NewTransport()}
	if err := b.checkLocation(); err != nil {
		return nil, err
	}
	if ca := b.Secret(b.CASecret); ca != "" {
		roots := x509.NewCertPool()
		if ok := roots.AppendCertsFromPEM([]byte(ca)); !ok {
			return nil, errors.New("s3.caSecret holds no PEM certificate")
		}
		b.transport.TLSClientConfig.RootCAs = roots
	}
	secure := b.Insecure == nil || !*b.Insecure
	if b.encryption, err = parseEncryption(b.EncryptionOptions, secure); err != nil {
		return nil, err
	}
	b.core, err = minio.NewCore(b.Endpoint, &minio.Options{
		Creds:        credentials.NewStaticV4(b.SecretLine(b.AccessKeySecret), b.SecretLine(b.SecretKeySecret), b.SecretLine(b.SessionTokenSecret)),
		Secure:       secure,
		Transport:    b.transport,
		Region:       b.Region,
		BucketLookup: addressingStyles[b.AddressingStyle],
	})
	if err != nil {
		return nil, fmt.Errorf("s3.endpoint: %w", err)
	}
	return b, nil
}

func (b *bucket) checkLocation() error {
	const instead = "is not supported: give accessKeySecret and secretKeySecret"
	_, knownStyle := addressingStyles[b.AddressingStyle]
	switch {
	case b.UseSDKCreds:
		return errors.New("s3.useSDKCreds " + instead)
	case b.RoleARN != "":
		return errors.New("s3.roleARN " + instead)
	case b.Endpoint == "" || b.Bucket == "" || strings.Trim(b.Key, "/") == "":
		return errors.New("s3 needs an endpoint, a bucket and a key")
	case (b.AccessKeySecret == nil) != (b.SecretKeySecret == nil):
		return errors.New("s3 needs both accessKeySecret and secretKeySecret, or neither")
	case slices.Contains(strings.Split(b.Key, "/"), ".."):
		return fmt.Errorf("s3.key %.200q has \"..\", by which some servers would leave the bucket", b.Key)
	case !knownStyle:
		return fmt.Errorf("s3.addressingStyle is %.80q, not path or virtual-hosted", b.AddressingStyle)
	}
	return nil
}

func parseEncryption(o *spec.S3Encryption, secure bool) (encrypt.ServerSide, error) {
	switch {
	case o == nil || *o == spec.S3Encryption{}:
		return nil, nil
	case !o.EnableEncryption:
		return nil, errors.New("s3.encryptionOptions needs enableEncryption: true")
	case o.ServerSideCustomerKeySecret != nil && (o.KMSKeyID != "" || !secure):
		return nil, errors.New("s3.encryptionOptions.serverSideCustomerKeySecret cannot go with kmsKeyId or insecure")
	case o.KMSEncryptionContext != "" && (o.KMSKeyID == "" || !json.Valid([]byte(o.KMSEncryptionContext))):
		return nil, errors.New("s3.encryptionOptions.kmsEncryptionContext must be JSON, and needs kmsKeyId")
	case o.KMSEncryptionContext != "":
		return encrypt.NewSSEKMS(o.KMSKeyID, json.RawMessage(o.KMSEncryptionContext))
	case o.KMSKeyID != "":
		return encrypt.NewSSEKMS(o.KMSKeyID, nil)
	}
	return encrypt.NewSSE(), nil
}

// encryptionOf says how the server is to encrypt one object. A customer key is derived for each object from the Secret.
func (b *bucket) encryptionOf(key string) encrypt.ServerSide {
	if o := b.EncryptionOptions; o != nil && o.ServerSideCustomerKeySecret != nil {
		return encrypt.DefaultPBKDF([]byte(b.Secret(o.ServerSideCustomerKeySecret)), []byte(b.Bucket+key))
	}
	return b.encryption
}

func (b *bucket) Close() { b.transport.CloseIdleConnections() }

func (b *bucket) Stat(ctx context.Context, key string) (backend.Object, error) {
	info, err := b.core.StatObject(ctx, b.Bucket, key, minio.StatObjectOptions{ServerSideEncryption: b.encryptionOf(key)})
	return backend.Object{Key: key, ETag: info.ETag, Size: info.Size, Modified: info.LastModified}, b.wrap(key, err)
}

func (b *bucket) List(ctx context.Context, prefix string, visit func(backend.Object) error) error {
	found := false
	for info := range b.core.ListObjectsIter(ctx, b.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if info.Err != nil {
			return b.wrap(prefix, info.Err)
		}
		found = true
		if err := visit(backend.Object{Key: info.Key, ETag: strings.Trim(info.ETag, `"`), Size: info.Size, Modified: info.LastModified}); err != nil {
			return err
		}
	}
	// A listing that is cancelled ends without an error.
	if err := context.Cause(ctx); err != nil || found {
		return err
	}
	return b.wrap(strings.TrimSuffix(prefix, "/"), minio.ErrorResponse{Code: minio.NoSuchKey})
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	return b.wrap(key, b.core.RemoveObject(ctx, b.Bucket, key, minio.RemoveObjectOptions{}))
}

// wrap adds to the server's error which object it is about, and turns it into package backend's if that has one for it.
func (b *bucket) wrap(key string, err error) error {
	if err == nil {
		return nil
	}
	object := fmt.Sprintf("s3://%s/%s at %s", b.Bucket, key, b.Endpoint)
	wrapped := fmt.Errorf("%s: %w", object, redact.URL(err))
	switch errorCode(err) {
	case minio.NoSuchKey:
		return fmt.Errorf("%w: %s", backend.ErrAbsent, object)
	case minio.NoSuchBucket:
		return &backend.NoBucketError{Err: wrapped}
	}
	return wrapped
}

func errorCode(err error) string {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.Code
}
