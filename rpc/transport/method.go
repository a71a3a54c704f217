// Package transport carries calls between agents. Methods are typed at both ends, and a caller need not know whether
// the other end is in its own process.
//
// Start with method.go and the list in methods.go. A connection opens in handshake.go and carries calls in session.go;
// servers.go is how a client finds the leader.
package transport

import (
	"context"

	"github.com/weirflow/weir/structs/msg"
)

// Caller reaches the methods of one peer. Errors are *msg.Error, or the context's own.
// Neither side may change a request or a reply after handing it over.
type Caller interface {
	Call(ctx context.Context, method string, request, reply any) error
}

// Method ties a name to its request and reply types.
type Method[Request, Reply any] string

// Call calls the method on a peer.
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
type Mux struct{ handlers map[string]handler }

// Call implements Caller.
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
