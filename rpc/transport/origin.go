package transport

import (
	"context"
	"errors"
	"time"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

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

// OriginOf returns the origin of a context's calls.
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
	// Hold is how long a call is retried while no server can serve it. That covers an election.
	Hold = 5 * time.Second
	// retryPause is the wait between two tries while the route stays the same.
	retryPause = 50 * time.Millisecond
)

// Persist calls try until it is not refused as Elsewhere, and gives up once nobody has served it for the time of Hold. try
// also returns a channel that closes when the route changes, which ends the pause before the next try.
func Persist(ctx context.Context, try func(context.Context) (changed <-chan struct{}, err error)) error {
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
			giveUp = time.Now().Add(Hold)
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

// CallWhile makes a call that is interrupted when route is cancelled. If the call
// cannot have changed anything, it is then refused as Elsewhere.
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
