package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs/limits"
)

// send makes a request to the artifact's URL, repeats it after a transient failure, and returns a successful response.
// The artifact's own headers win over those in defaults.
func (s *webServer) send(ctx context.Context, method string, defaults http.Header, body *io.SectionReader) (*http.Response, error) {
	for {
		response, err := s.sendOnce(ctx, method, defaults, body)
		if err == nil {
			return response, nil
		}
		if err := s.backOff(ctx, err); err != nil {
			return nil, err
		}
	}
}

func (s *webServer) sendOnce(ctx context.Context, method string, defaults http.Header, body *io.SectionReader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url.String(), nil)
	if err != nil {
		return nil, redact.URL(err)
	}
	maps.Copy(request.Header, defaults)
	maps.Copy(request.Header, s.header)
	request.Host = cmp.Or(s.header.Get("Host"), request.Host)
	if s.grant != nil {
		token, err := s.fetchToken(ctx)
		if err != nil {
			return nil, fmt.Errorf("http.auth.oauth2: %w", err)
		}
		// An oauth2.Transport would also give the token to any server that a redirect names.
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if body != nil && body.Size() > 0 {
		// A redirect sends the body again.
		fromStart := func() io.ReadCloser { return io.NopCloser(io.NewSectionReader(body, 0, body.Size())) }
		request.Body, request.ContentLength = fromStart(), body.Size()
		request.GetBody = func() (io.ReadCloser, error) { return fromStart(), nil }
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, s.shownURL(), connectionError(err))
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	_ = response.Body.Close()
	if method == http.MethodGet && response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("%w: %s answered %s", backend.ErrAbsent, s.shownURL(), response.Status)
	}
	return nil, statusError(response, fmt.Errorf("%s %s: the server answered %s", method, s.shownURL(), response.Status))
}

// shownURL is for messages. It leaves out the user and the query, which may be secret.
func (s *webServer) shownURL() string { return s.url.Scheme + "://" + s.url.Host + s.url.EscapedPath() }

// transientError is a failure that another try may not meet. It hides its cause's type, so that a
// broken connection is not taken for the end of an archive.
type transientError struct {
	error
	retryAfter time.Duration
}

func isTransient(err error) bool {
	_, transient := errors.AsType[transientError](err)
	return transient
}

// connectionError counts a request that got no response as transient, unless its host is unknown or TLS was refused.
func connectionError(err error) error {
	err = redact.URL(err)
	lookup, _ := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	alerted := operation != nil && operation.Op == "remote error" // This is how crypto/tls reports the server's alert.
	if (lookup != nil && lookup.IsNotFound) || untrusted || alerted || errors.Is(err, http.ErrSchemeMismatch) {
		return err
	}
	return transientError{error: err}
}

// statusError marks err as transient if the response's status says that the server is busy or has failed.
func statusError(response *http.Response, err error) error {
	switch code := response.StatusCode; {
	case code == http.StatusNotImplemented, code == http.StatusHTTPVersionNotSupported:
		return err
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests, code/100 == 5:
		return transientError{err, retryAfter(response.Header)}
	}
	return err
}

// retryAfter reads the header's seconds or its date. A date is by the server's clock, which may differ from the node's.
func retryAfter(header http.Header) time.Duration {
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return at.Sub(now)
	}
	return time.Until(at)
}

// failures counts the tries that have failed since a transfer last made progress.
type failures struct {
	count int
	since time.Time
}

// backOff waits until a try that has failed with cause may be repeated. If it may not be, it returns the error to give up with.
func (s *webServer) backOff(ctx context.Context, cause error) error {
	transient, found := errors.AsType[transientError](cause)
	if !found || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), cause)
	}
	if s.failed.count == 0 {
		s.failed.since = time.Now()
	}
	s.failed.count++
	if err := limits.ArtifactTries.Check("another try", s.failed.count+1); err != nil {
		return fmt.Errorf("%w, and %w", cause, err)
	}
	// The jitter spreads out the tasks of a loop, which all fail together.
	wait := s.Backoff << (s.failed.count - 1)
	wait = max(wait/2, transient.retryAfter) + rand.N(wait/2+1)
	if wait > s.Timeout-time.Since(s.failed.since) {
		return fmt.Errorf("%w, and another try, in %s, would be over %s after the first failure", cause, wait.Round(time.Second), s.Timeout)
	}
	if err := pause.For(ctx, wait); err != nil {
		return fmt.Errorf("%w, and the wait for another try ended: %w", cause, context.Cause(ctx))
	}
	return nil
}
