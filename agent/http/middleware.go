package http

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// middleware is the wire.Middleware of every route. It identifies the sender, refuses web pages
// and surplus connections, recovers from panics, and counts the request.
func (c *Config) middleware(serve func(*wire.Exchange) error, refuse func(*wire.Exchange, *msg.Error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		r = r.WithContext(transport.WithOrigin(r.Context(), transport.Origin{User: c.userOf(r)}))
		x := &wire.Exchange{Writer: w, Request: r, Servers: c.Servers, Logger: c.Logger, Bodies: c.bodies}
		x.Begin(c.Memory)
		defer x.Finish()
		defer c.countRequest(x)
		var err error
		if x.Query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
			x.Faultf("the query cannot be read: %v", err)
		}
		defer func() {
			cause := recover()
			if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
				panic(cause)
			}
			if cause != nil {
				c.Logger.Error("a request panicked", "stack", string(debug.Stack()))
				refuse(x, x.Classify(msg.Errorf(msg.CodeInternal, "%v", cause)))
			}
		}()
		err = cmp.Or(surplusRefusal(w, r), c.checkBrowser(r))
		if err == nil {
			err = serve(x)
		}
		if err != nil {
			refuse(x, x.Classify(err))
		}
	})
}

// checkBrowser refuses what a web page of another site could send through its visitor's browser. Submitting
// a workflow is running code, so listening on loopback is not enough protection.
func (c *Config) checkBrowser(r *http.Request) error {
	if !c.allowsHost(r) {
		return msg.Errorf(msg.CodeForbidden, "the agent does not answer to the host %.200q; -allow-host adds a name", r.Host)
	}
	// The scheme is left out, since a proxy may have ended the TLS.
	if origin := r.Header.Get("Origin"); origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host) {
		return msg.Errorf(msg.CodeForbidden, "requests from the web page at %.200q are refused", origin)
	}
	// Images, scripts and links send no Origin, but they do send this header.
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return msg.Errorf(msg.CodeForbidden, "requests from other sites' web pages are refused")
	}
	return nil
}

// allowsHost guards against DNS rebinding: a page that points its own name at the agent sends that name as the Host.
// With TLS any name is safe, since a browser would reject the certificate. Any name is also safe where a token
// is needed, since the page has none. That does not hold for the route that makes the first token.
func (c *Config) allowsHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	address, err := netip.ParseAddr(host)
	isLoopback := strings.EqualFold(host, "localhost") || address.IsLoopback()
	needsToken := c.NeedsToken && (c.Insecure || r.URL.Path != "/v1/acl/bootstrap")
	return c.TLS != nil || needsToken || isLoopback || c.Exposed && err == nil ||
		slices.ContainsFunc(c.Hosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

// countRequest counts an answered request. The labels come from fixed sets, so that a sender cannot create new series.
func (c *Config) countRequest(x *wire.Exchange) {
	method, route := "other", "other"
	switch x.Request.Method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodDelete:
		method = x.Request.Method
	}
	if pattern := x.Request.Pattern; pattern != "" && pattern != "/" {
		_, path, _ := strings.Cut(pattern, "/")
		route = "/" + path
	}
	c.Metrics.Answered(method, route, cmp.Or(x.Status, http.StatusOK))
}
