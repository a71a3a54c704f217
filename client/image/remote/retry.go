package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs/limits"
)

// statusError is an answer that is not the one asked for.
type statusError struct {
	host, detail string
	status       int
	retryAfter   time.Duration
}

// refusalOf reads and closes a response.
func refusalOf(response *http.Response) *statusError {
	defer response.Body.Close()
	parsed := &transport.Error{StatusCode: response.StatusCode}
	errors.As(transport.CheckError(response), &parsed)
	refusal := newStatusError(response.Request.URL.Host, parsed)
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		refusal.retryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(after); err == nil {
		refusal.retryAfter = time.Until(date)
	}
	return refusal
}

// newStatusError quotes only a registry's own kind of message. Any other body may be from a server that a task is not meant to read.
func newStatusError(host string, parsed *transport.Error) *statusError {
	refusal := &statusError{host: host, status: parsed.StatusCode}
	if len(parsed.Errors) > 0 && parsed.Errors[0].Message != "" {
		refusal.detail = ": " + limits.Shorten(strings.Join(strings.Fields(parsed.Errors[0].Message), " "), 300)
	}
	return refusal
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s answers %d %s%s", e.host, e.status, http.StatusText(e.status), e.detail)
}

func (e *statusError) isBusy() bool {
	return e.status == http.StatusTooManyRequests || e.status == http.StatusRequestTimeout || e.status >= 500 && e.status != http.StatusNotImplemented
}

// IsDenied reports whether another login might succeed. Many registries say that a private image does not exist.
func IsDenied(err error) bool {
	var refused *statusError
	return errors.As(err, &refused) && refused.status/100 == 4 && !refused.isBusy()
}

// networkError is the lack of a whole answer.
type networkError struct {
	host  string
	cause error
}

func (e *networkError) Unwrap() error { return e.cause }

func (e *networkError) Error() string {
	var plain tls.RecordHeaderError
	var unknown x509.UnknownAuthorityError
	switch {
	case errors.As(e.cause, &unknown):
		return e.host + " has a certificate from an unknown authority; to trust a private one, give it to the node with -registry-ca"
	case errors.As(e.cause, &plain):
		return e.host + " does not speak TLS, and plain HTTP is allowed only on loopback"
	case errors.Is(e.cause, io.EOF) || errors.Is(e.cause, io.ErrUnexpectedEOF):
		return "the connection to " + e.host + " broke off"
	}
	return fmt.Sprintf("the connection to %s failed: %v", e.host, e.cause)
}

func (e *networkError) isLasting() bool {
	var plain tls.RecordHeaderError
	var untrusted *tls.CertificateVerificationError
	return errors.As(e.cause, &plain) || errors.As(e.cause, &untrusted)
}

func (e *networkError) isTimeout() bool {
	var timed net.Error
	return errors.Is(e.cause, errSilent) || errors.As(e.cause, &timed) && timed.Timeout()
}

// quickTries is how often a request is repeated when there is little reason to hope, or another place to ask.
const quickTries = 3

// backoff counts the failures since a request last made progress.
type backoff struct {
	since time.Time
	tries int
}

// wait pauses after a failure, or returns the error to give up with.
func (r *Repository) wait(ctx context.Context, b *backoff, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err = redact.URL(err) // A redirect's URL may be signed.
	if b.tries == 0 {
		b.since = time.Now()
	}
	timing := r.client.Timing
	delay := min(timing.Backoff<<min(b.tries, 16), timing.MaxBackoff)
	delay += rand.N(delay / 4) // Many nodes should not all come back at once.
	b.tries++
	isHasty := r.MirrorOf != "" || !r.answered.Load()

	var refused *statusError
	var broken *networkError
	var patience time.Duration
	switch {
	case errors.As(err, &refused) && refused.isBusy():
		patience, delay = timing.Busy, max(delay, refused.retryAfter)
		if refused.retryAfter > patience || isHasty && refused.retryAfter > timing.MaxBackoff {
			return fmt.Errorf("%w (it asks for a wait of %s)", err, refused.retryAfter.Round(time.Second))
		}
	case errors.As(err, &broken) && !broken.isLasting() && (!isHasty || !broken.isTimeout()):
		patience = timing.Broken
	default:
		return err
	}
	if isHasty && b.tries > quickTries {
		return err
	}
	if time.Since(b.since)+delay > patience {
		return fmt.Errorf("%w (tried %d times in %s)", err, b.tries, time.Since(b.since).Round(time.Second))
	}
	over := r.progress.Delay(r.mask(fmt.Sprintf("%v; trying again in %s", err, max(delay.Round(time.Second), time.Second))))
	defer over()
	return pause.For(ctx, delay)
}

// mask hides the login in a text, in case the registry has quoted it.
func (r *Repository) mask(text string) string {
	return redact.NewMask(pulls.SecretsOf(r.Login)).Text(text)
}
