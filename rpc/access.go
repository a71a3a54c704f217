package rpc

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// caller is the sender of a call, with the rights that its token has now.
type caller struct {
	transport.Origin
	rights structs.Rights
	// token is nil if the cluster does not use tokens.
	token *structs.Token
	// refusal, if set, says why the caller has no rights at all.
	refusal error
	// unconfirmed is set if the caller is refused only because this server cannot confirm that the cluster has no tokens.
	unconfirmed bool
	// digest computes the digest of the request that the caller has sent.
	digest func() string
}

var errWrongCaller = msg.Errorf(msg.CodeForbidden, "this method is not for this kind of caller")

var everyRight = structs.Rights{structs.AllNamespaces: structs.RightAdmin}

type callerKey struct{}

// callerOf returns the caller that a handler serves.
func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

// needs returns nil if the caller has a right in a namespace.
func (c caller) needs(right structs.Right, namespace string) error {
	switch {
	case c.refusal != nil:
		return c.refusal
	case namespace == structs.SystemNamespace && right != structs.RightRead:
		// The system namespace holds the settings, which affect every namespace's workflows.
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
	if c.refusal != nil {
		return c.refusal
	}
	return msg.Errorf(msg.CodeForbidden, "the token %s has %s rights in no namespace", c.token.Name, right)
}

func (c caller) reads(namespace string) bool { return c.rights.Allow(structs.RightRead, namespace) }

// lists reports whether the caller may read a namespace, and has asked for it in a list's request.
func (c caller) lists(r *msg.ListRequest, namespace string) bool {
	return c.reads(namespace) && (r.Namespace == structs.AllNamespaces || r.Namespace == namespace)
}

// guarded wraps a handler so that it runs only if the rule allows the caller. The handler gets the caller from callerOf.
func guarded[Request, Reply any](e *endpoints, method transport.Method[Request, Reply], access rule[Request], handle handler[Request, Reply]) handler[Request, Reply] {
	return func(ctx context.Context, request *Request) (*Reply, error) {
		reads, stale := classifyRequest(request)
		c := e.identify(ctx, transport.OriginOf(ctx))
		if refusal := access(c, request); refusal != nil {
			// A deposed leader may not know a new token, so only a confirmed leader may refuse one.
			if c.User != nil && c.User.Token != "" && !stale {
				if _, err := e.Leader.Confirm(ctx); err != nil {
					return nil, err
				}
			}
			return nil, refusal
		}
		c.digest = func() string { return digestOf(string(method), request) }
		reply, err := catchDiskError(context.WithValue(ctx, callerKey{}, c), handle, request)
		if errors.As(err, new(*state.DiskError)) {
			err = msg.Errorf(msg.CodeUnavailable, "the server is stopping: %v", err)
		}
		if err == nil {
			err = needReply(ctx, reply, reads)
		}
		if reads && c.User != nil && ctx.Err() == nil && !msg.IsElsewhere(err) {
			// Check again: while the query waited, its token may have been revoked, or the cluster's first token made.
			err = cmp.Or(access(e.identify(ctx, c.Origin), request), err)
		}
		return reply, err
	}
}

// guardStream checks the caller's rights before each part, since its token may be revoked while a query waits or a transfer lasts.
func guardStream[Request any](ctx context.Context, e *endpoints, stream msg.Stream, access rule[Request], request *Request) msg.Stream {
	return msg.Stream{Exchange: func(part msg.Part) (msg.Part, error) {
		if e.stopping() {
			return msg.Part{}, errShuttingDown
		}
		if err := access(e.identify(ctx, callerOf(ctx).Origin), request); err != nil {
			return msg.Part{}, err
		}
		return stream.Exchange(part)
	}}
}

// needReply waits for the memory to send a reply. A handler that may read much has asked for it beforehand, and this covers all others.
func needReply[Reply any](ctx context.Context, reply *Reply, reads bool) error {
	account := memory.Of(ctx)
	if account == nil {
		return nil
	}
	err := account.Need(ctx, memory.Copies*memory.SizeOf(reply))
	if err != nil && !reads {
		return msg.OutcomeUnknown(err) // Any other refusal would say that nothing was done.
	}
	return err
}

// catchDiskError calls a handler, and returns the failure of a read of the state's disk as its error.
func catchDiskError[Request, Reply any](ctx context.Context, handle handler[Request, Reply], request *Request) (_ *Reply, err error) {
	defer state.CatchDiskError(&err)
	return handle(ctx, request)
}

// spreadingTokens wraps a write that may give the cluster its first tokens. It delays the answer until no server serves without them.
func spreadingTokens[Request, Reply any](e *endpoints, handle handler[Request, Reply]) handler[Request, Reply] {
	return func(ctx context.Context, request *Request) (*Reply, error) {
		reply, err := handle(ctx, request)
		if err == nil && e.Store.View().Cluster().Tokens {
			e.Peers.SpreadTokens(ctx)
		}
		return reply, err
	}
}

// identify works out a caller's rights. A server has every right, and a node has none. A user has those of
// its token, or every right if neither the cluster nor the agent asks for one.
func (e *endpoints) identify(ctx context.Context, origin transport.Origin) caller {
	c := caller{Origin: origin}
	if origin.User == nil {
		c.refusal = errWrongCaller
		if origin.FromServer() {
			c.rights, c.refusal = everyRight, nil
		}
		return c
	}
	view := e.Store.View()
	hasTokens := view.Cluster().Tokens
	if !hasTokens && !e.NeedsToken && !origin.User.NeedsToken {
		err := e.Peers.ConfirmTokenless(ctx)
		switch {
		case err == nil:
			c.rights = everyRight
		case e.Store.View().Cluster().Tokens:
			// The first token has arrived meanwhile.
			return e.identify(ctx, origin)
		case e.Peers.HasNoState():
			c.refusal, c.unconfirmed = errNoState, true
		default:
			c.refusal, c.unconfirmed = err, true
		}
		return c
	}
	token := view.Token(structs.HashSecret(origin.User.Token))
	switch {
	case e.Peers.HasNoState():
		c.refusal = errNoState
	case !hasTokens && !e.NeedsToken && origin.User.Stranger != nil:
		c.refusal = origin.User.Stranger
	case !hasTokens:
		c.refusal = msg.Errorf(msg.CodeUnauthorized, "the cluster needs a token and has none yet; `weir acl bootstrap` makes the first")
	case origin.User.Token == "":
		c.refusal = msg.Errorf(msg.CodeUnauthorized, "the cluster needs a token: set WEIR_TOKEN, or send Authorization: Bearer TOKEN")
	case token == nil:
		c.refusal = msg.Errorf(msg.CodeUnauthorized, "the token is not known; it may have been revoked")
	case token.Expired(structs.TimeOf(time.Now())):
		c.refusal = msg.Errorf(msg.CodeUnauthorized, "the token %s expired at %s", token.Name, token.ExpiresAt.Std().Format(time.RFC3339))
	default:
		c.token, c.rights = token, token.Rights
	}
	return c
}

// rule returns nil if the caller may make the request, and otherwise the refusal. No method can be served without one.
// The rules are named for whom they allow. Those that serve one noun only are in that noun's file.
type rule[Request any] func(caller, *Request) error

func readers[R msg.Namespaced](c caller, r R) error {
	return c.needs(structs.RightRead, r.InNamespace())
}

func submitters[R msg.Namespaced](c caller, r R) error {
	return c.needs(structs.RightSubmit, r.InNamespace())
}

func admins[R msg.Namespaced](c caller, r R) error {
	return c.needs(structs.RightAdmin, r.InNamespace())
}

// listers is readers for a list. Any reader may also list all namespaces, and the handler then leaves out what that caller may not read.
func listers[R msg.Namespaced](c caller, r R) error {
	if r.InNamespace() == structs.AllNamespaces {
		return anyReader(c, r)
	}
	return readers(c, r)
}

// anyReader is for what belongs to no namespace. It allows every token but one for metrics alone.
func anyReader[R any](c caller, _ R) error { return c.needsSomewhere(structs.RightRead) }

// anySubmitter is for files, whose handlers check the namespace of each object.
func anySubmitter[R any](c caller, _ R) error { return c.needsSomewhere(structs.RightSubmit) }

// anybody leaves the decision to the handler.
func anybody[R any](caller, R) error { return nil }

// operators allows the admins of the whole cluster.
func operators[R any](c caller, _ R) error { return c.needs(structs.RightAdmin, structs.AllNamespaces) }

// agents allows servers and nodes, but no user.
func agents[R any](c caller, _ R) error {
	if c.User != nil {
		return errWrongCaller
	}
	return nil
}

func servers[R any](c caller, _ R) error {
	if !c.FromServer() {
		return errWrongCaller
	}
	return nil
}
