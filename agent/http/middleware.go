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

// front is the wire.Front of every route.
func (c *Config) middleware(serve func(*wire.Exchange) error, refuse func(*wire.Exchange, *msg.Error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		r = r.WithContext(transport.WithOrigin(r.Context(), transport.Origin{User: c.userOf(r)}))
		x := &wire.Exchange{Writer: w, Request: r, Servers: c.Servers, Logger: c.Logger, Bodies: c.bodies}
		defer x.Finish()
		defer c.record(x)
		var err error
		x.Query, err = url.ParseQuery(r.URL.RawQuery)
		if err != nil {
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
		err = cmp.Or(turnAway(w, r), c.guard(r))
		if err == nil {
			err = serve(x)
		}
		if err != nil {
			refuse(x, x.Classify(err))
		}
	})
}

// guard refuses what a web page of another site could send through its visitor's browser.
// Submitting a workflow is running code, so listening on loopback is not protection enough.
func (c *Config) guard(r *http.Request) error {
	if !c.answersTo(r) {
		return msg.Errorf(msg.CodeForbidden, "the agent does not answer to the host %.200q; -allow-host adds a name", r.Host)
	}
	// The scheme is left out, since a proxy may have ended the TLS.
	if origin := r.Header.Get("Origin"); origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host) {
		return msg.Errorf(msg.CodeForbidden, "requests from the web page at %.200q are refused", origin)
	}
	// Images, scripts and links send no Origin.
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return msg.Errorf(msg.CodeForbidden, "requests from other sites' web pages are refused")
	}
	return nil
}

// answersTo stops a page that has pointed its own name at the agent, since its requests then carry that name.
// No browser would take the agent's certificate for such a page. Nor has it a token, but it could make the first, as its visitor.
func (c *Config) answersTo(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	_, err := netip.ParseAddr(host)
	needsToken := c.NeedsToken && (c.Insecure || r.URL.Path != "/v1/acl/bootstrap")
	return c.TLS != nil || needsToken || isLoopback(host) || c.Exposed && err == nil ||
		slices.ContainsFunc(c.Hosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}

// record counts an answered request under labels that its sender cannot make up.
func (c *Config) record(x *wire.Exchange) {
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
