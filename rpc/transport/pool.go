package transport

import (
	"context"
	"net"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/structs/msg"
)

// Pool keeps one session to each server that is called, and dials anew when that has broken.
type Pool struct {
	dial    func(ctx context.Context, address string) (net.Conn, error)
	methods *Mux
	log     hclog.Logger

	// ctx is cancelled by Close.
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu    sync.Mutex
	links map[string]*link
}

// link is one attempt to dial a server, shared by all calls that need it. session or err is set once dialed is closed.
type link struct {
	dialed  chan struct{}
	session *Session
	err     error
}

// NewPool returns an empty pool. The servers that it dials may call back, and reach methods.
func NewPool(dial func(ctx context.Context, address string) (net.Conn, error), methods *Mux, log hclog.Logger) *Pool {
	p := &Pool{dial: dial, methods: methods, log: log, links: map[string]*link{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// To returns the Caller for the server at an address.
func (p *Pool) To(address string) Caller { return pooledCaller{p, address} }

type pooledCaller struct {
	*Pool
	address string
}

func (c pooledCaller) Call(ctx context.Context, method string, request, reply any) error {
	l := c.link(c.address)
	if l == nil {
		return msg.Errorf(msg.CodeUnavailable, "the agent is shutting down")
	}
	select {
	case <-l.dialed:
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.err != nil {
		return msg.Elsewheref("%v", l.err)
	}
	return l.session.Call(ctx, method, request, reply)
}

// link returns the link to an address, and starts to dial if there is none. It returns nil once the pool is closed.
func (p *Pool) link(address string) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil
	}
	l := p.links[address]
	if l == nil {
		l = &link{dialed: make(chan struct{})}
		p.links[address] = l
		p.tasks.Go(func() { p.maintain(address, l) })
	}
	return l
}

// maintain dials a link, and removes it from the pool when the dial fails or the session ends.
func (p *Pool) maintain(address string, l *link) {
	forget := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, address)
	}
	conn, err := p.dial(p.ctx, address)
	l.err = err
	if err != nil {
		forget()
		close(l.dialed)
		return
	}
	l.session = newSession(conn, true)
	close(l.dialed)
	p.tasks.Go(func() { l.session.Serve(p.methods, func(Origin) Origin { return Origin{} }, p.log) })
	select {
	case <-l.session.mux.CloseChan():
	case <-p.ctx.Done():
		l.session.Close()
	}
	forget()
}

// Close ends every session and waits for the calls that they serve.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.tasks.Wait()
}
