// Package remote reads images from a registry. Start with Client.Open.
package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/weirflow/weir/client/image/manifest"
	"github.com/weirflow/weir/client/image/pulls"
)

// Endpoint is a place that may have an image, and the login to try there.
type Endpoint struct {
	Name reference.Named
	// Login is the zero value for none.
	Login pulls.Login
	// MirrorOf is the registry that this one stands in for, if any. A mirror gets less patience, since there is another place to ask.
	MirrorOf string
}

// Repository is an open Endpoint. It is a manifest.Source. Its first call must be for a manifest, and later ones may overlap.
type Repository struct {
	Endpoint
	client   *Client
	progress *pulls.Progress
	// scheme is fixed once the registry has answered.
	scheme, host string
	answered     atomic.Bool
	// tokens has the Authorization header for each scheme and host.
	tokens *sync.Map
}

// Open does no I/O.
func (c *Client) Open(endpoint Endpoint, progress *pulls.Progress) *Repository {
	host := reference.Domain(endpoint.Name)
	if host == "docker.io" {
		host = "registry-1.docker.io"
	}
	return &Repository{Endpoint: endpoint, client: c, progress: progress, scheme: "https", host: host, tokens: c.tokensFor(endpoint)}
}

// Digest returns what a tag stands for, or "" if the registry does not say. Registries do not count this as a pull.
func (r *Repository) Digest(ctx context.Context, tagOrDigest string) (digest.Digest, error) {
	response, err := r.call(ctx, &backoff{}, http.MethodHead, "manifests/"+tagOrDigest, 0)
	var refused *statusError
	if errors.As(err, &refused) && !refused.isBusy() {
		return "", nil // The answer to a GET has a body that says why.
	}
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	return digest.Digest(response.Header.Get("Docker-Content-Digest")), nil
}

// Has reports whether the registry would send a blob.
func (r *Repository) Has(ctx context.Context, blob ocispec.Descriptor) bool {
	response, err := r.call(ctx, &backoff{}, http.MethodHead, "blobs/"+blob.Digest.String(), 0)
	return err == nil && response.Body.Close() == nil
}

func (r *Repository) Manifest(ctx context.Context, tagOrDigest string) (io.ReadCloser, error) {
	return r.download(ctx, "manifests/"+tagOrDigest, 0)
}

func (r *Repository) Blob(ctx context.Context, blob ocispec.Descriptor) (io.ReadCloser, error) {
	return r.download(ctx, "blobs/"+blob.Digest.String(), blob.Size)
}

// call repeats a request until it succeeds, or until that seems hopeless.
func (r *Repository) call(ctx context.Context, b *backoff, method, path string, offset int64) (*http.Response, error) {
	for {
		response, err := r.authorized(ctx, method, path, offset)
		if err == nil {
			return response, nil
		}
		if err := r.wait(ctx, b, err); err != nil {
			return nil, err
		}
	}
}

// authorized sends a request, and logs in if the registry asks for that, as it does again when a token has expired.
func (r *Repository) authorized(ctx context.Context, method, path string, offset int64) (*http.Response, error) {
	for logins := 0; ; logins++ {
		response, err := r.send(ctx, method, path, offset)
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
			return response, nil
		}
		refusal := refusalOf(response)
		// A registry may redirect to a second one, which wants a login of its own.
		if response.StatusCode != http.StatusUnauthorized || logins == 2 {
			return nil, refusal
		}
		isNew, err := r.logIn(ctx, response)
		if err != nil {
			return nil, err
		}
		if !isNew {
			return nil, refusal
		}
	}
}

func (r *Repository) send(ctx context.Context, method, path string, offset int64) (*http.Response, error) {
	try := func(scheme string) (*http.Response, error) {
		address := url.URL{Scheme: scheme, Host: r.host, Path: fmt.Sprintf("/v2/%s/%s", reference.Path(r.Name), path)}
		if r.MirrorOf != "" { // One mirror may serve several registries.
			address.RawQuery = url.Values{"ns": {r.MirrorOf}}.Encode()
		}
		request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Accept", strings.Join(manifest.MediaTypes, ", ")+", */*")
		if offset > 0 {
			request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		}
		if !r.answered.Load() {
			r.scheme = scheme
		}
		return (&http.Client{Transport: roundTripper(r.withToken)}).Do(request)
	}
	if r.answered.Load() {
		return try(r.scheme)
	}
	response, err := try("https")
	var untrusted *tls.CertificateVerificationError
	if err != nil && !r.answered.Load() && IsLoopback(r.host) && !errors.As(err, &untrusted) {
		return try("http")
	}
	return response, err
}

// download is a body that goes on where it broke off.
type download struct {
	*Repository
	ctx  context.Context
	path string
	body io.ReadCloser
	// size is 0 if it is not known.
	offset, size int64
	backoff      backoff
}

func (r *Repository) download(ctx context.Context, path string, size int64) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	d := &download{Repository: r, ctx: ctx, path: path, size: size}
	if err := d.connect(); err != nil {
		cancel()
		return nil, err
	}
	// Ending the context closes the connection, and is safe while another goroutine reads.
	return readCloser{d, func() error { cancel(); return nil }}, nil
}

func (d *download) connect() error {
	for {
		response, err := d.call(d.ctx, &d.backoff, http.MethodGet, d.path, d.offset) //nolint:bodyclose // retry closes it, or the end of d.ctx does
		if err != nil {
			return err
		}
		d.body = response.Body
		// A registry may ignore the range, or start earlier.
		var start int64
		if response.StatusCode == http.StatusPartialContent {
			_, _ = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-", &start) // The digest shows if this was wrong.
		}
		_, err = io.CopyN(io.Discard, d.body, d.offset-start)
		if err == nil {
			return nil
		}
		if err := d.retry(err); err != nil {
			return err
		}
	}
}

func (d *download) Read(p []byte) (int, error) {
	for {
		n, err := d.body.Read(p)
		d.offset += int64(n)
		if n > 0 {
			d.backoff = backoff{}
			return n, nil
		}
		if err == nil || errors.Is(err, io.EOF) && d.offset >= d.size {
			return 0, err
		}
		if err := d.retry(err); err != nil {
			return 0, err
		}
		if err := d.connect(); err != nil {
			return 0, err
		}
	}
}

func (d *download) retry(cause error) error {
	_ = d.body.Close() // It has failed already.
	return d.wait(d.ctx, &d.backoff, &networkError{d.host, cause})
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }
