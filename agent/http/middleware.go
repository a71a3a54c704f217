package http

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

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
		defer x.Finish()
		defer c.countRequest(x)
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
// With TLS any name is safe, since a browser would reject the certificate. So is any where a token is
// needed, since the page has none, except on the route that makes the first token.
func (c *Config) allowsHost(r *http.Request) bool {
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

// Owner says how an agent recognises its own user and root, the only users that it serves while the
// cluster has no tokens. The zero value takes everybody for the owner.
type Owner struct {
	// Check returns nil if a connection comes from one of them.
	Check func(net.Conn) error
	// Token identifies them on a system that cannot tell who is calling. It is kept in TokenFile, which only they can read.
	Token, TokenFile string
}

type ownerKey struct{}

// attach adds the check of a connection to its context. The check runs once, at the first
// request, so that it does not hold up accepting the next connection.
func (o Owner) attach(ctx context.Context, conn net.Conn) context.Context {
	if o.Check == nil {
		return ctx
	}
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(ctx, ownerKey{}, sync.OnceValue(func() error { return o.Check(conn) }))
}

func (o Owner) hasToken(r *http.Request) bool {
	return o.Token != "" && subtle.ConstantTimeCompare([]byte(bearerOf(r)), []byte(o.Token)) == 1
}

// check returns nil if a request comes from the owner.
func (o Owner) check(r *http.Request) error {
	if o.Token != "" && !o.hasToken(r) {
		return msg.Errorf(msg.CodeUnauthorized,
			"this system does not tell who is calling, so the agent needs its private token: set WEIR_TOKEN to the content of %s", o.TokenFile)
	}
	if check, ok := r.Context().Value(ownerKey{}).(func() error); ok {
		return check()
	}
	return nil
}

// refuseOtherUser returns nil if the sender may act without a token. Otherwise it words a refusal with format, whose one verb gets the cause.
func (c *Config) refuseOtherUser(r *http.Request, format string) *msg.Error {
	if c.Insecure {
		return nil
	}
	err := c.Owner.check(r)
	if coded, ok := errors.AsType[*msg.Error](err); ok || err == nil {
		return coded
	}
	return msg.Errorf(msg.CodeForbidden, format, err)
}

// userOf describes the sender of a request. The servers decide what that user may do.
func (c *Config) userOf(r *http.Request) *transport.User {
	user := &transport.User{NeedsToken: c.NeedsToken}
	if !c.Owner.hasToken(r) {
		user.Token = bearerOf(r)
	}
	if !c.NeedsToken {
		user.Stranger = c.refuseOtherUser(r, "without tokens an agent serves only its own user and root, but %v. "+
			"Its user can let others in with tokens (`weir acl bootstrap`), or start it with -insecure")
		user.NeedsToken = user.Stranger != nil
	}
	user.Local = isOwnMachine(r) && r.Header.Get("Forwarded") == "" && r.Header.Get("X-Forwarded-For") == ""
	return user
}

func bearerOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// isOwnMachine reports whether a connection comes from loopback, or from the very address that it goes to.
func isOwnMachine(r *http.Request) bool {
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	to, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && (from.Addr().IsLoopback() || to != nil && to.AddrPort().Addr().Unmap() == from.Addr().Unmap())
}
