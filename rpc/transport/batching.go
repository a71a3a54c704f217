package transport

import (
	"cmp"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxPendingBytes is how much may be buffered before Write blocks.
	maxPendingBytes = 64 << 10
	// closeFlushTimeout is how long the peer has, after Close, to read what is still buffered.
	closeFlushTimeout = 100 * time.Millisecond
)

// batchingConn sends a burst of writes with one system call, since yamux writes a call's opening, header and body
// separately. If sending fails, the connection is closed and a later Write returns the error.
type batchingConn struct {
	net.Conn
	closed atomic.Bool

	mu      sync.Mutex
	sent    sync.Cond
	pending []byte
	sending bool
	err     error
}

func newBatchingConn(conn net.Conn) *batchingConn {
	c := &batchingConn{Conn: conn}
	c.sent.L = &c.mu
	return c
}

func (c *batchingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && !c.closed.Load() && len(c.pending) >= maxPendingBytes {
		c.sent.Wait()
	}
	if c.err != nil || c.closed.Load() {
		return 0, cmp.Or(c.err, net.ErrClosed)
	}
	c.pending = append(c.pending, p...)
	if !c.sending {
		c.sending = true
		go c.send()
	}
	return len(p), nil
}

// send writes out what is pending, until nothing is left. At most one runs at a time.
func (c *batchingConn) send() {
	runtime.Gosched() // Give the writers a moment to add the rest of the burst.
	c.mu.Lock()
	for c.err == nil && len(c.pending) > 0 {
		burst := c.pending
		c.pending = nil
		c.mu.Unlock()
		_, err := c.Conn.Write(burst)
		c.mu.Lock()
		c.err = err
		c.sent.Broadcast()
	}
	c.sending = false
	over := c.err != nil || c.closed.Load()
	c.mu.Unlock()
	if over {
		_ = c.Conn.Close()
	}
}

func (c *batchingConn) Read(p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	return c.Conn.Read(p)
}

// Close lets a running send finish and close the connection. It must not wait for that: yamux's readers spin until it has returned.
func (c *batchingConn) Close() error {
	c.mu.Lock()
	c.closed.Store(true)
	c.sent.Broadcast()
	sending := c.sending
	c.mu.Unlock()
	if !sending {
		return c.Conn.Close()
	}
	_ = c.SetWriteDeadline(time.Now().Add(closeFlushTimeout))
	_ = c.SetReadDeadline(time.Now())
	return nil
}
