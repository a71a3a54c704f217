package api

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	idempotencyHeader = "Idempotency-Key"
	// defaultTimeout is how long an agent may take to begin its answer, beyond the wait that it was asked for.
	defaultTimeout = time.Minute
	// maxWait is the longest that an agent lets a query block, and maxPause the longest pause between two rounds of tries.
	maxWait  = 10 * time.Minute
	maxPause = time.Second
	// If there are other agents to turn to, one that keeps a try waiting is pinged, at intervals that grow from firstProbe to lastProbe.
	firstProbe, lastProbe = time.Second, 10 * time.Second
	probeTimeout          = 2 * time.Second
)

// request is one call, however many tries it takes.
type request struct {
	method string
	path   string
	query  url.Values
	header http.Header
	body   []byte
	// raw accepts a response of any status as the answer.
	raw bool
	// consume reads the answer. If it fails, the try counts as interrupted.
	consume func(*http.Response) error
	// keepOpen leaves the answer's body open, for the caller to close.
	keepOpen bool
	// upload, if set, replaces body.
	upload *upload
	// long lets a try take any time, for as long as the agent answers pings.
	long bool
}

func (r *request) writes() bool { return r.method != http.MethodGet && r.method != http.MethodHead }

// headerTimeout returns how long a try may wait for its response to begin. Zero means no limit.
func (r *request) headerTimeout() time.Duration {
	if r.long || r.query.Has("follow") {
		return 0
	}
	if !r.query.Has("index") && !r.query.Has("unchanged") {
		return defaultTimeout
	}
	if wait, err := time.ParseDuration(r.query.Get("wait")); err == nil && wait > 0 {
		return min(wait, maxWait) + defaultTimeout
	}
	return maxWait + defaultTimeout
}

// outcome is what became of one try.
type outcome struct {
	err    error
	header http.Header
	// final is set if another try would do no better.
	final bool
	// reached is set if the try got through to an agent, and inDoubt if that agent may have acted on it.
	reached, inDoubt bool
}

// send tries the addresses in rounds until one serves the request or the time for retries is spent.
// It returns the header of the final response, even if that is a refusal.
func (c *Client) send(ctx context.Context, r request) (http.Header, error) {
	r = c.withDefaults(r)
	var (
		deadline time.Time
		inDoubt  bool
		agentErr error // the last failure of an agent that was reached, which says more than a refused connection
	)
	for pauses := (backoff{limit: maxPause}); ; {
		var last outcome
		delay := pauses.next()
		first := int(c.preferred.Load())
		for i := range c.addresses {
			at := (first + i) % len(c.addresses)
			last = c.try(ctx, c.addresses[at], &r)
			if last.final {
				c.preferred.Store(int64(at))
				if inDoubt && CodeOf(last.err) == CodeUnauthorized {
					// An earlier try may have revoked this very token, so the refusal does not mean that nothing was done.
					return last.header, failureOf(ctx, last.err, true)
				}
				return last.header, last.err
			}
			inDoubt = inDoubt || last.inDoubt && r.writes()
			if ctx.Err() != nil {
				return nil, failureOf(ctx, ctx.Err(), inDoubt)
			}
			if r.upload.spent() {
				return nil, failureOf(ctx, last.err, inDoubt)
			}
			if last.reached {
				agentErr = last.err
			}
			if seconds, err := strconv.Atoi(last.header.Get("Retry-After")); err == nil {
				delay = max(delay, time.Duration(seconds)*time.Second)
			}
			// The next agent may have lost its state and count from a lower index, so do not block. An early answer is always safe.
			r.query.Del("index")
		}
		if agentErr == nil {
			return nil, failureOf(ctx, last.err, inDoubt) // No agent is there, so waiting would not help.
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(c.retryFor)
		}
		if time.Until(deadline) < delay {
			return nil, failureOf(ctx, agentErr, inDoubt)
		}
		if err := sleep(ctx, delay); err != nil {
			return nil, failureOf(ctx, err, inDoubt)
		}
	}
}

// withDefaults returns the request with the namespace, the token and the headers of a write added. It does not change the caller's maps.
func (c *Client) withDefaults(r request) request {
	query := url.Values{"namespace": {c.namespace}}
	maps.Copy(query, r.query)
	header := http.Header{}
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	if r.writes() {
		header.Set(idempotencyHeader, rand.Text())
		header.Set("Content-Type", "application/json")
		if len(r.body) > 0 && !json.Valid(r.body) {
			header.Set("Content-Type", "application/yaml")
		}
	}
	maps.Copy(header, r.header)
	r.query, r.header = query, header
	return r
}

// failureOf returns the error of a request that ends without a final answer. inDoubt is set if a write may have taken effect.
func failureOf(ctx context.Context, cause error, inDoubt bool) error {
	code := CodeOf(cause)
	switch {
	case inDoubt && code == CodeUnavailable, !inDoubt && code == CodeOutcomeUnknown:
		// Keep only the cause's text. If it were wrapped, the error would match both ErrUnavailable and ErrOutcomeUnknown.
		return failureOf(ctx, errors.New(cause.Error()), inDoubt)
	case inDoubt:
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
	case ctx.Err() != nil:
		return ctx.Err()
	case code != "":
		return cause
	default:
		return fmt.Errorf("%w: %w", ErrUnavailable, cause)
	}
}

// try sends the request to one address, once.
func (c *Client) try(ctx context.Context, address string, r *request) outcome {
	ctx, cancel := context.WithCancelCause(ctx)
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, r.method, address+r.path+"?"+r.query.Encode(), bytes.NewReader(r.body))
	if err != nil {
		cancel(nil)
		return outcome{err: err, final: true}
	}
	req.Header = r.header
	if r.upload != nil {
		r.upload.attach(req)
	}
	if limit := r.headerTimeout(); limit > 0 {
		defer time.AfterFunc(limit, func() { cancel(fmt.Errorf("%s was silent for %s", req.URL.Host, limit)) }).Stop()
	}

	if len(c.addresses) > 1 || r.long {
		// The probe goes on until the answer has been read, so it also ends a stream from a frozen agent.
		prober := time.AfterFunc(firstProbe, func() { c.probe(ctx, address, cancel) })
		context.AfterFunc(ctx, func() { prober.Stop() })
	}

	response, err := c.http.Do(req)
	if err != nil {
		cancel(nil)
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
			return outcome{err: fmt.Errorf("%w (`weir tls renew` adds a name with --host, or for clients --client-host)", err)}
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return outcome{err: fmt.Errorf("%s: %w (WEIR_CACERT names the cluster's CA)", req.URL.Host, err)}
		}
		op, _ := errors.AsType[*net.OpError](err)
		dialFailed := op != nil && op.Op == "dial"
		sent := connected.Load() || c.untraced && !dialFailed
		return outcome{err: err, reached: sent, inDoubt: sent}
	}
	response.Body = cancelOnClose{response.Body, cancel}
	accepted := r.raw || response.StatusCode/100 == 2
	if !accepted || !r.keepOpen {
		defer response.Body.Close()
	}
	if !accepted {
		refusal := readError(response)
		transient := refusal.Code == CodeOverloaded || refusal.Code == CodeUnavailable || refusal.Code == CodeOutcomeUnknown
		return outcome{err: refusal, header: response.Header, final: !transient, reached: true, inDoubt: refusal.Code == CodeOutcomeUnknown}
	}
	if err := r.consume(response); err != nil {
		return outcome{err: fmt.Errorf("reading the answer of %s: %w", req.URL.Host, err), reached: true, inDoubt: true}
	}
	return outcome{header: response.Header, final: true}
}

// probe cancels a try whose agent has frozen or been cut off. Only a second request can tell such an agent from a slow one.
func (c *Client) probe(ctx context.Context, address string, cancel context.CancelCauseFunc) {
	for pause := firstProbe; ctx.Err() == nil; pause = min(2*pause, lastProbe) {
		if err := c.ping(ctx, address); err != nil {
			cancel(fmt.Errorf("%s has stopped answering", address))
		}
		_ = sleep(ctx, pause) // The loop's condition sees a cancellation.
	}
}

func (c *Client) ping(ctx context.Context, address string) error {
	timeout := probeTimeout
	if len(c.addresses) == 1 {
		timeout = defaultTimeout // With no other agent to turn to, giving up early gains nothing.
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, address+"/v1/health/live", nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(req)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// cancelOnClose ends a try's context when its response is closed.
type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b cancelOnClose) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// call sends the request and decodes its JSON answer.
func call[T any](ctx context.Context, c *Client, r request) (T, Meta, error) {
	var result T
	r.consume = func(response *http.Response) error {
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		var fresh T // A failed try must leave nothing in result.
		if err := json.Unmarshal(body, &fresh); err != nil {
			return err
		}
		result = fresh
		return nil
	}
	header, err := c.send(ctx, r)
	return result, readMeta(header), err
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values) (T, Meta, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func writeRequest[T any](ctx context.Context, c *Client, r request, options WriteOptions) (T, error) {
	if options.IdempotencyKey != "" {
		r.header = http.Header{idempotencyHeader: {options.IdempotencyKey}}
	}
	result, _, err := call[T](ctx, c, r)
	return result, err
}

// write makes a write that has no body.
func write[T any](ctx context.Context, c *Client, method, path string, options WriteOptions) (T, error) {
	return writeRequest[T](ctx, c, request{method: method, path: path}, options)
}

func writeJSON[T, Body any](ctx context.Context, c *Client, method, path string, body Body, options WriteOptions) (none T, _ error) {
	data, err := json.Marshal(body)
	if err != nil {
		return none, err
	}
	return writeRequest[T](ctx, c, request{method: method, path: path, body: data}, options)
}

// open sends the request and returns the response with its body unread.
func (c *Client) open(ctx context.Context, r request) (response *http.Response, err error) {
	r.keepOpen = true
	r.consume = func(answer *http.Response) error {
		response = answer
		return nil
	}
	_, err = c.send(ctx, r)
	return response, err
}

// Do sends a request to a route that has no method here. target is a path, with or without a query.
// A response of any status is returned as it is, and the caller closes its body.
func (c *Client) Do(ctx context.Context, method, target string, header http.Header, body []byte) (*http.Response, error) {
	u, err := url.ParseRequestURI(target)
	if err != nil || u.Scheme != "" || u.Path == "*" {
		return nil, fmt.Errorf("%q is not a path, such as /v1/workflows", target)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query of %q: %w", target, err)
	}
	return c.open(ctx, request{method: method, path: u.EscapedPath(), query: query, header: header, body: body, raw: true})
}
