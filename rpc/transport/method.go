// Package transport carries calls between agents. Methods are typed at both ends, and a caller need not
// know whether the other end is in its own process.
package transport

import (
	"context"

	"github.com/weirflow/weir/structs"
)

// Caller reaches the methods of one peer. Errors are *structs.Error, or the context's own.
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
	mux.handlers[string(m)] = func(ctx context.Context, request, reply any) error {
		in, requestFits := request.(*Request)
		out, replyFits := reply.(*Reply)
		if !requestFits || !replyFits {
			return structs.Errorf(structs.CodeInternal, "%s was called with %T and %T", m, request, reply)
		}
		answer, err := serve(ctx, in)
		if err == nil {
			*out = *answer
		}
		return err
	}
}

type handler func(ctx context.Context, request, reply any) error

// Mux is a set of served methods, and the Caller that reaches them within the process. The zero value is empty.
type Mux struct{ handlers map[string]handler }

// Call implements Caller.
func (m *Mux) Call(ctx context.Context, method string, request, reply any) error {
	serve, ok := m.handlers[method]
	if !ok {
		return structs.Errorf(structs.CodeInternal, "no such method: %s", method)
	}
	return serve(ctx, request, reply)
}
