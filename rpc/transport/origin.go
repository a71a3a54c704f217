package transport

import (
	"context"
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
