package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"
)

// Timing says how long a registry may take.
type Timing struct {
	// Connect includes the lookup of the name. It leaves time to ask a second name server, which the resolver does after 5 s.
	Connect time.Duration
	// Silence is how long a connection may bring nothing.
	Silence time.Duration
	// Backoff is the first wait before a request is repeated. It doubles up to MaxBackoff.
	Backoff, MaxBackoff time.Duration
	// Broken is how long requests are repeated that get no answer, and Busy how long those that get a 429 or a 5xx.
	Broken, Busy time.Duration
}

// Client holds the connections to all registries.
type Client struct {
	Timing    Timing
	transport func() *http.Transport

	mu sync.Mutex
	// anonymous has the tokens of each repository that took no login. All are dropped at expiry.
	anonymous map[string]*sync.Map
	expiry    time.Time
}

// NewClient trusts the authorities in the PEM text cas, besides the machine's.
func NewClient(cas []byte, proxy func(*url.URL) (*url.URL, error)) *Client {
	c := &Client{Timing: Timing{
		Connect: 6 * time.Second, Silence: 30 * time.Second, Backoff: 200 * time.Millisecond, MaxBackoff: 15 * time.Second,
		Broken: time.Minute, Busy: 5 * time.Minute,
	}}
	// Reading the machine's authorities takes a while, and most agents never need to.
	c.transport = sync.OnceValue(func() *http.Transport {
		config := &tls.Config{}
		if len(cas) > 0 {
			config.RootCAs = x509.NewCertPool()
			if system, err := x509.SystemCertPool(); err == nil {
				config.RootCAs = system
			}
			config.RootCAs.AppendCertsFromPEM(cas)
		}
		// This speaks HTTP/1.1, so each layer has a connection of its own, and one that stalls is not used again.
		return &http.Transport{
			Proxy:       func(request *http.Request) (*url.URL, error) { return proxy(request.URL) },
			DialContext: (&net.Dialer{Timeout: c.Timing.Connect}).DialContext, TLSClientConfig: config, TLSHandshakeTimeout: 2 * c.Timing.Connect,
			DisableCompression: true, MaxIdleConns: 32, MaxIdleConnsPerHost: 4, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: 256 << 10,
		}
	})
	return c
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

var errSilent = errors.New("it has stopped sending")

// roundTrip carries every request, also those for tokens and those that follow a redirect.
func (r *Repository) roundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Host
	switch {
	case IsLoopback(host) && !IsLoopback(r.host):
		return nil, fmt.Errorf("%s refers to %s, which only a registry on loopback may do", r.host, host)
	case request.URL.Scheme != "https" && !IsLoopback(host):
		return nil, fmt.Errorf("%s refers to %s without TLS, which is allowed only within loopback", r.host, host)
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	silence := time.AfterFunc(r.client.Timing.Silence, func() { cancel(errSilent) })
	defer silence.Stop()
	request = request.Clone(ctx)
	request.Header.Set("User-Agent", "weir")
	response, err := r.client.transport().RoundTrip(request)
	if err != nil {
		cancel(nil)
		return nil, &networkError{host, err}
	}
	r.answered.Store(true)
	body := response.Body
	response.Body = readCloser{watched(func(p []byte) (int, error) {
		// The time between reads is the unpacker's, and does not count.
		silence.Reset(r.client.Timing.Silence)
		defer silence.Stop()
		return body.Read(p)
	}), func() error {
		defer cancel(nil)
		return body.Close()
	}}
	if (&statusError{status: response.StatusCode}).isBusy() {
		return nil, refusalOf(response)
	}
	return response, nil
}

type watched func([]byte) (int, error)

func (f watched) Read(p []byte) (int, error) { return f(p) }

// IsLoopback takes a host with or without a port. It trusts no name but localhost, since others may resolve to anything.
func IsLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || err == nil && address.IsLoopback()
}
