package http

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"

	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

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

// refuseOtherUser returns nil if the sender may act without a token. Otherwise it returns a refusal, whose format has a %v for the cause.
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
	// A request that a local proxy has passed on does not count as local.
	user.Local = c.Owner.isOwnMachine(r) && r.Header.Get("Forwarded") == "" && r.Header.Get("X-Forwarded-For") == ""
	return user
}

func bearerOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// isOwnMachine reports whether a connection comes from loopback, or from the very address that it goes to.
// A container's connections have the machine's address too, and only the kernel can tell those apart.
func (o Owner) isOwnMachine(r *http.Request) bool {
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	to, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || from.Addr().IsLoopback() {
		return err == nil
	}
	return to != nil && to.AddrPort().Addr().Unmap() == from.Addr().Unmap() && !errors.Is(o.check(r), sockowner.ErrNobody)
}
