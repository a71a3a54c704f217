package task

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/client/network"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

const (
	// requestTimeout is the default that Argo's manual gives.
	requestTimeout = 30 * time.Second
	headerBytes    = 64 << 10
	mostRedirects  = 9
)

// sendRequest carries out an http template. An error means that it was not sent, or was stopped.
func (t *Task) sendRequest() (*structs.TaskEnd, error) {
	if err := cmp.Or(t.mayStart(), t.ctx.Err()); err != nil {
		return nil, err
	}
	t.launches.Add(1)
	t.update(startDelay, func(report *structs.AllocationReport) { report.StartedAt = now() })
	timeout := cmp.Or(t.spec.Request.Timeout, requestTimeout)
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	response, body, err := t.roundTrip(ctx)
	switch {
	case err == nil:
		return &structs.TaskEnd{ExitCode: new(0), Response: response, Result: string(body), ResultUncut: true}, nil
	case t.ctx.Err() != nil:
		return nil, err
	case ctx.Err() != nil:
		return &structs.TaskEnd{ExitCode: new(1), Detail: fmt.Sprintf("the request timed out after %s", timeout)}, nil
	default:
		return &structs.TaskEnd{ExitCode: new(1), Detail: t.sanitize(redact.URL(err).Error())}, nil
	}
}

// roundTrip reads one byte more of the body than a result may have, which lets the servers see that it is too large.
func (t *Task) roundTrip(ctx context.Context) (*structs.HTTPResponse, []byte, error) {
	given, env := t.spec.Request, t.settings.Env
	request, err := http.NewRequestWithContext(ctx, given.Method, given.URL, bytes.NewReader(given.Body))
	if err != nil {
		return nil, nil, err
	}
	setHeaders(request, given.Headers)
	either := func(name string) string {
		return cmp.Or(driver.Getenv(env, name), driver.Getenv(env, strings.ToLower(name)))
	}
	// No proxy could reach a daemon with a network of its own.
	direct := either("NO_PROXY") + "," + network.Range.String()
	proxy := (&httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: direct}).ProxyFunc()
	transport := t.newTransport(given.SkipVerify)
	transport.Proxy = func(request *http.Request) (*url.URL, error) { return proxy(request.URL) }
	response, err := (&http.Client{Transport: transport, CheckRedirect: checkRedirect(t.spec.Secrets)}).Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(limits.ParameterBytes.Max)+1))
	if err != nil {
		return nil, nil, fmt.Errorf("reading the response: %w", err)
	}
	return &structs.HTTPResponse{Status: response.StatusCode, Headers: response.Header}, body, nil
}

// checkRedirect drops the headers that come from Secrets when a redirect leads to another host. Go drops only Authorization and cookies.
func checkRedirect(secrets []string) func(*http.Request, []*http.Request) error {
	return func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > mostRedirects {
			return fmt.Errorf("stopped after %d redirects", mostRedirects)
		}
		if next.URL.Hostname() != earlier[0].URL.Hostname() {
			maps.DeleteFunc(next.Header, func(_ string, values []string) bool {
				return slices.ContainsFunc(values, func(value string) bool { return slices.Contains(secrets, value) })
			})
		}
		return nil
	}
}

// newTransport keeps no connection open, because Go would send a request again on finding such a connection closed.
func (t *Task) newTransport(skipVerify bool) *http.Transport {
	return &http.Transport{
		DialContext:            t.dial,
		DisableKeepAlives:      true,
		ForceAttemptHTTP2:      true,
		MaxResponseHeaderBytes: headerBytes,
		TLSClientConfig:        &tls.Config{InsecureSkipVerify: skipVerify},
	}
}

func setHeaders(request *http.Request, headers []spec.Header) {
	for _, header := range headers {
		if strings.EqualFold(header.Name, "Host") {
			request.Host = header.Value
		} else {
			request.Header.Add(header.Name, header.Value)
		}
	}
}
