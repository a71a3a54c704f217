package artifact

import (
	"context"
	"crypto/tls"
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

	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// bucket is a connection to the bucket of an S3 artifact.
type bucket struct {
	*spec.S3Artifact
	core      *minio.Core
	transport *http.Transport
	// encryption is how the store is to encrypt a key. It returns nil for not at all.
	encryption func(key string) encrypt.ServerSide
}

func checkS3(source *spec.S3Artifact) error {
	const instead = "is not supported: give accessKeySecret and secretKeySecret"
	switch steps := strings.Split(source.Key, "/"); {
	case source.UseSDKCreds:
		return errors.New("s3.useSDKCreds " + instead)
	case source.RoleARN != "":
		return errors.New("s3.roleARN " + instead)
	case source.Endpoint == "" || source.Bucket == "" || strings.Trim(source.Key, "/") == "":
		return errors.New("s3 needs an endpoint, a bucket and a key")
	case (source.AccessKeySecret == nil) != (source.SecretKeySecret == nil):
		return errors.New("s3 needs both accessKeySecret and secretKeySecret, or neither")
	case slices.Contains(steps, ".."):
		return fmt.Errorf("s3.key %.200q has \"..\", by which some servers would leave the bucket", source.Key)
	}
	return nil
}

var addressingStyles = map[string]minio.BucketLookupType{"": minio.BucketLookupAuto, "path": minio.BucketLookupPath, "virtual-hosted": minio.BucketLookupDNS}

// openBucket takes credentials from the order alone. With none, requests are anonymous.
func (s *Store) openBucket(source *spec.S3Artifact, values structs.Credentials) (*bucket, error) {
	if err := checkS3(source); err != nil {
		return nil, err
	}
	style, known := addressingStyles[source.AddressingStyle]
	if !known {
		return nil, fmt.Errorf("s3.addressingStyle is %.80q, not path or virtual-hosted", source.AddressingStyle)
	}
	keys := &keyring{values: values}
	signer := credentials.NewStaticV4(keys.line(source.AccessKeySecret), keys.line(source.SecretKeySecret), keys.line(source.SessionTokenSecret))
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca := keys.get(source.CASecret); ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return nil, errors.New("s3.caSecret holds no PEM certificate")
		}
	}
	b := &bucket{S3Artifact: source, transport: s.newTransport(config)}
	var err error
	b.encryption, err = encryptionOf(source, keys)
	if err != nil || keys.err != nil {
		return nil, errors.Join(keys.err, err)
	}
	b.core, err = minio.NewCore(source.Endpoint, &minio.Options{
		Creds:        signer,
		Secure:       source.Insecure == nil || !*source.Insecure,
		Transport:    b.transport,
		Region:       source.Region,
		BucketLookup: style,
	})
	if err != nil {
		return nil, fmt.Errorf("s3.endpoint: %w", err)
	}
	return b, nil
}

func encryptionOf(source *spec.S3Artifact, keys *keyring) (func(string) encrypt.ServerSide, error) {
	var all encrypt.ServerSide
	var err error
	switch o := source.EncryptionOptions; {
	case o == nil || *o == spec.S3Encryption{}:
	case !o.EnableEncryption:
		err = errors.New("s3.encryptionOptions needs enableEncryption: true")
	case o.ServerSideCustomerKeySecret != nil && (o.KMSKeyID != "" || (source.Insecure != nil && *source.Insecure)):
		err = errors.New("s3.encryptionOptions.serverSideCustomerKeySecret cannot go with kmsKeyId or insecure")
	case o.KMSEncryptionContext != "" && (o.KMSKeyID == "" || !json.Valid([]byte(o.KMSEncryptionContext))):
		err = errors.New("s3.encryptionOptions.kmsEncryptionContext must be JSON, and needs kmsKeyId")
	case o.ServerSideCustomerKeySecret != nil:
		password := []byte(keys.get(o.ServerSideCustomerKeySecret))
		return func(key string) encrypt.ServerSide { return encrypt.DefaultPBKDF(password, []byte(source.Bucket+key)) }, nil
	case o.KMSEncryptionContext != "":
		all, err = encrypt.NewSSEKMS(o.KMSKeyID, json.RawMessage(o.KMSEncryptionContext))
	case o.KMSKeyID != "":
		all, err = encrypt.NewSSEKMS(o.KMSKeyID, nil)
	default:
		all = encrypt.NewSSE()
	}
	return func(string) encrypt.ServerSide { return all }, err
}

func (b *bucket) close() { b.transport.CloseIdleConnections() }

func (b *bucket) name(key string) string { return "s3://" + b.Bucket + "/" + key }

// explain says which key an error of the store's is about.
func (b *bucket) explain(key string, err error) error {
	switch {
	case err == nil:
		return nil
	case s3Code(err) == minio.NoSuchKey:
		return absentf("%s at %s", b.name(key), b.Endpoint)
	default:
		return fmt.Errorf("%s at %s: %w", b.name(key), b.Endpoint, redact.URL(err))
	}
}

func s3Code(err error) string {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.Code
}

func asPrefix(key string) string { return strings.TrimSuffix(key, "/") + "/" }

// keyOf returns the key that an artifact means, and whether that is known to be a prefix.
func keyOf(a *structs.Artifact) (key string, isPrefix bool) {
	if a.SubPath != "" {
		return asPrefix(a.S3.Key) + a.SubPath, false
	}
	return a.S3.Key, a.IsTree() || (strings.HasSuffix(a.S3.Key, "/") && a.SHA256 == "")
}

// list visits the objects under a prefix. It fails as absent if there are none.
func (b *bucket) list(ctx context.Context, prefix string, visit func(minio.ObjectInfo) error) error {
	count := 0
	for object := range b.core.ListObjectsIter(ctx, b.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		count++
		if err := errors.Join(b.explain(prefix, object.Err), limits.ArtifactEntries.Check("its number of objects", count)); err != nil {
			return err
		}
		if !strings.HasPrefix(object.Key, prefix) {
			return fmt.Errorf("the store listed %.200q under %s", object.Key, b.name(prefix))
		}
		if err := visit(object); err != nil {
			return err
		}
	}
	// A listing that is cancelled just ends.
	if err := context.Cause(ctx); err != nil || count > 0 {
		return err
	}
	return absentf("%s at %s", b.name(strings.TrimSuffix(prefix, "/")), b.Endpoint)
}

func (b *bucket) remove(ctx context.Context, key string) error {
	return b.explain(key, b.core.RemoveObject(ctx, b.Bucket, key, minio.RemoveObjectOptions{}))
}

func (s *Store) deleteS3(ctx context.Context, order *structs.ArtifactOrder) error {
	b, err := s.openBucket(order.S3, order.Credentials)
	if err != nil {
		return err
	}
	defer b.close()
	key, isPrefix := keyOf(&order.Artifact)
	if isPrefix {
		err = b.list(ctx, asPrefix(key), func(object minio.ObjectInfo) error {
			if err := b.remove(ctx, object.Key); !isAbsent(err) {
				return err
			}
			return nil
		})
	} else {
		err = b.remove(ctx, key)
	}
	if isAbsent(err) || s3Code(err) == minio.NoSuchBucket {
		return nil
	}
	return err
}
