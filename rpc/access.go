package rpc

import (
	"cmp"
	"context"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// caller is the sender of a call, with the rights that its token has now.
type caller struct {
	transport.Origin
	rights structs.Rights
	// token is nil if the cluster asks for none. unknown says why a user has no rights at all.
	token   *structs.Token
	unknown error
	// unconfirmed is set if that is only because this server cannot rule out that the cluster has tokens.
	unconfirmed bool
	// digest computes the digest of the request that the caller has sent.
	digest func() string
}

var errNotForYou = msg.Errorf(msg.CodeForbidden, "this method is not for this kind of caller")

var everyRight = structs.Rights{structs.AllNamespaces: structs.RightAdmin}

type callerKey struct{}

// callerOf returns the caller that a handler serves.
func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

// needs returns nil if the caller has a right in a namespace.
func (c caller) needs(right structs.Right, namespace string) error {
	switch {
	case c.unknown != nil:
		return c.unknown
	case namespace == structs.SystemNamespace && right != structs.RightRead:
		// What is written there changes every namespace's workflows.
		return c.needs(structs.RightAdmin, structs.AllNamespaces)
	case c.rights.Allow(right, namespace):
		return nil
	case namespace == structs.AllNamespaces:
		return msg.Errorf(msg.CodeForbidden, "the token %s lacks %s rights on every namespace (*)", c.token.Name, right)
	}
	return msg.Errorf(msg.CodeForbidden, "the token %s lacks %s rights in namespace %.300s", c.token.Name, right, namespace)
}

// needsSomewhere returns nil if the caller has a right in at least one namespace.
func (c caller) needsSomewhere(right structs.Right) error {
	for namespace := range c.rights {
		if c.rights.Allow(right, namespace) {
			return nil
		}
	}
	if c.unknown != nil {
		return c.unknown
	}
	return msg.Errorf(msg.CodeForbidden, "the token %s has %s rights in no namespace", c.token.Name, right)
}

func (c caller) reads(namespace string) bool { return c.rights.Allow(structs.RightRead, namespace) }

// lists reports whether something in a namespace belongs in the caller's list.
func (c caller) lists(r *msg.ListRequest, namespace string) bool {
	return c.reads(namespace) && (r.Namespace == structs.AllNamespaces || r.Namespace == namespace)
}

// guarded puts a rule before a handler.
func guarded[Request, Reply any](e *endpoints, method transport.Method[Request, Reply], admit rule[Request], handle handler[Request, Reply]) handler[Request, Reply] {
	return func(ctx context.Context, request *Request) (*Reply, error) {
		reads, stale := kindOf(request)
		c := e.identify(ctx, transport.OriginOf(ctx))
		if refusal := admit(c, request); refusal != nil {
			// A deposed leader does not know the newest tokens.
			if c.User != nil && c.User.Token != "" && !stale {
				if _, err := e.Leader.Confirm(ctx); err != nil {
					return nil, err
				}
			}
			return nil, refusal
		}
		c.digest = func() string { return digestOf(string(method), request) }
		reply, err := handle(context.WithValue(ctx, callerKey{}, c), request)
		if reads && c.User != nil && ctx.Err() == nil && !msg.IsElsewhere(err) {
			// While the query was parked, its token may have been revoked, or the first one made.
			err = cmp.Or(admit(e.identify(ctx, c.Origin), request), err)
		}
		return reply, err
	}
}

// bringingTokens is for a write that may give the cluster its first tokens. Once it is answered, no server serves without them.
func bringingTokens[Request, Reply any](e *endpoints, handle handler[Request, Reply]) handler[Request, Reply] {
	return func(ctx context.Context, request *Request) (*Reply, error) {
		reply, err := handle(ctx, request)
		if err == nil && e.Store.View().Cluster().Tokens {
			e.Peers.SpreadTokens(ctx)
		}
		return reply, err
	}
}

func (e *endpoints) identify(ctx context.Context, origin transport.Origin) caller {
	c := caller{Origin: origin}
	if origin.User == nil {
		c.unknown = errNotForYou
		if origin.FromServer() {
			c.rights, c.unknown = everyRight, nil
		}
		return c
	}
	view := e.Store.View()
	inUse := view.Cluster().Tokens
	if !inUse && !e.NeedsToken && !origin.User.NeedsToken {
		switch err := e.Peers.ConfirmTokenless(ctx); {
		case err == nil:
			c.rights = everyRight
		case e.Store.View().Cluster().Tokens:
			// The first token has arrived meanwhile.
			return e.identify(ctx, origin)
		case e.Peers.Blank():
			c.unknown, c.unconfirmed = errBlank, true
		default:
			c.unknown, c.unconfirmed = err, true
		}
		return c
	}
	switch token := view.Token(structs.HashSecret(origin.User.Token)); {
	case e.Peers.Blank():
		c.unknown = errBlank
	case !inUse && !e.NeedsToken && origin.User.Stranger != nil:
		c.unknown = origin.User.Stranger
	case !inUse:
		c.unknown = msg.Errorf(msg.CodeUnauthorized, "the cluster needs a token and has none yet; `weir acl bootstrap` makes the first")
	case origin.User.Token == "":
		c.unknown = msg.Errorf(msg.CodeUnauthorized, "the cluster needs a token: set WEIR_TOKEN, or send Authorization: Bearer TOKEN")
	case token == nil:
		c.unknown = msg.Errorf(msg.CodeUnauthorized, "the token is not known; it may have been revoked")
	case token.Expired(structs.TimeOf(time.Now())):
		c.unknown = msg.Errorf(msg.CodeUnauthorized, "the token %s expired at %s", token.Name, token.ExpiresAt.Std().Format(time.RFC3339))
	default:
		c.token, c.rights = token, token.Rights
	}
	return c
}
