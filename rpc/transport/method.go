// Package transport carries calls between agents. Methods are typed at both ends, and a caller need not know whether
// the other end is in its own process.
//
// Start with method.go, which says what a method is, on whose behalf it is called, and how a call is retried. methods.go lists them.
// A connection opens in handshake.go and carries calls in session.go; servers.go is how a client finds the leader.
package transport

import (
	"context"
	"errors"
	"time"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Caller reaches the methods of one peer. Errors are *msg.Error, or the context's own.
// Neither side may change a request or a reply after handing it over.
type Caller interface {
	Call(ctx context.Context, method string, request, reply any) error
}

// Method ties a name to its request and reply types.
type Method[Request, Reply any] string

func (m Method[Request, Reply]) Call(ctx context.Context, peer Caller, request *Request) (*Reply, error) {
	reply := new(Reply)
	if err := peer.Call(ctx, string(m), request, reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// Handle serves the method from mux. Register every method before the first call.
func (m Method[Request, Reply]) Handle(mux *Mux, serve func(context.Context, *Request) (*Reply, error)) {
	if mux.handlers == nil {
		mux.handlers = map[string]handler{}
	}
	mux.handlers[string(m)] = handler{
		messages: func() (request, reply any) { return new(Request), new(Reply) },
		serve: func(ctx context.Context, request, reply any) error {
			in, requestFits := request.(*Request)
			out, replyFits := reply.(*Reply)
			if !requestFits || !replyFits {
				return msg.Errorf(msg.CodeInternal, "%s was called with %T and %T", m, request, reply)
			}
			answer, err := serve(ctx, in)
			if err == nil {
				*out = *answer
			}
			return err
		},
	}
}

// handler is a method's implementation without its types. messages returns an empty request and reply to decode into.
type handler struct {
	messages func() (request, reply any)
	serve    func(ctx context.Context, request, reply any) error
}

// Mux is a set of served methods, and the Caller that reaches them within the process. The zero value is empty.
type Mux struct {
	// Memory, if set, bounds the memory of the users' calls that other agents pass on.
	Memory   *memory.Budget
	handlers map[string]handler
}

func (m *Mux) Call(ctx context.Context, method string, request, reply any) error {
	h, err := m.find(method)
	if err != nil {
		return err
	}
	return h.serve(ctx, request, reply)
}

func (m *Mux) find(method string) (handler, error) {
	h, ok := m.handlers[method]
	if !ok {
		return h, msg.Errorf(msg.CodeInternal, "the agent has no method %.80s; is it of an older version?", method)
	}
	return h, nil
}

// Origin says on whose behalf a call is made. It travels with the call's context, across agents too.
type Origin struct {
	// User is set for a request that came in over HTTP.
	User *User
	// Node is the node whose agent sent the call. A server takes it from the connection, never from what the node claims.
	Node structs.NodeID
	// Forwarded is set once a server has passed the call on, which happens at most once.
	Forwarded bool
	// Held is set if an earlier agent on the way is retrying the call. Later agents then refuse at once what they cannot serve.
	Held bool
	// Waited is how much of a blocking query's wait its earlier tries have spent.
	Waited time.Duration
}

// User is what an agent knows of the sender of an HTTP request.
type User struct {
	Token string
	// NeedsToken is set if the agent does not serve this sender without one.
	NeedsToken bool
	// Stranger is also set if the reason is that the sender is another user of the machine.
	// It is the refusal to give while the cluster has no tokens.
	Stranger *msg.Error
	// Local is set if the request came from the agent's own machine.
	Local bool
}

// FromServer reports whether the call is a server's own.
func (o Origin) FromServer() bool { return o.User == nil && o.Node == "" }

type originKey struct{}

// WithOrigin returns a context whose calls have the given origin.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

func OriginOf(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}

// AsNode returns a Caller whose calls come from a node. It is for a node that runs in the server's own process.
func AsNode(node structs.NodeID, server Caller) Caller { return nodeCaller{node, server} }

type nodeCaller struct {
	node   structs.NodeID
	server Caller
}

func (c nodeCaller) Call(ctx context.Context, method string, request, reply any) error {
	return c.server.Call(WithOrigin(ctx, Origin{Node: c.node}), method, request, reply)
}

const (
	// RetryWindow is how long a call is retried while no server can serve it. That covers an election.
	RetryWindow = 5 * time.Second
	// retryPause is the wait between two tries while the route stays the same.
	retryPause = 50 * time.Millisecond
)

// Retry calls try until it is not refused as Elsewhere, and gives up once nobody has served it for RetryWindow. try
// also returns a channel that closes when the route changes, which ends the pause before the next try.
func Retry(ctx context.Context, try func(context.Context) (changed <-chan struct{}, err error)) error {
	origin, began := OriginOf(ctx), time.Now()
	if origin.Held {
		_, err := try(ctx)
		return err
	}
	origin.Held = true
	for giveUp := (time.Time{}); ; origin.Waited = time.Since(began) {
		changed, err := try(WithOrigin(ctx, origin))
		if !msg.IsElsewhere(err) {
			return err
		}
		// An interrupted query was being served until now, so its time for retries starts again.
		if refusal, _ := errors.AsType[*msg.Error](err); giveUp.IsZero() || refusal.Cut {
			giveUp = time.Now().Add(RetryWindow)
		}
		if time.Now().After(giveUp) {
			return msg.Errorf(msg.CodeUnavailable, "%v", err)
		}
		select {
		case <-changed:
		case <-time.After(retryPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// CallWhile makes a call that is interrupted when route is cancelled. An interrupted query is refused as Elsewhere.
func CallWhile(ctx, route context.Context, peer Caller, method string, request, reply any) error {
	call, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(route, func() { cancel(context.Cause(route)) })()
	err := peer.Call(call, method, request, reply)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return msg.Cutf("%v", context.Cause(route))
	}
	return err
}
