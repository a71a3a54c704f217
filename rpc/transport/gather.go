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
	// gatherBytes is how much may wait to be sent before a writer waits too.
	gatherBytes = 64 << 10
	// lastWords is how long a peer has, after Close, to take what still waits.
	lastWords = 100 * time.Millisecond
)

// gatheringConn sends what was written in a burst with one system call. yamux writes a call's opening, header and body one by one.
// A failure shows at a later write, and closes the connection.
type gatheringConn struct {
	net.Conn
	closed atomic.Bool

	mu      sync.Mutex
	sent    sync.Cond
	waiting []byte
	sending bool
	err     error
}

func gather(conn net.Conn) *gatheringConn {
	c := &gatheringConn{Conn: conn}
	c.sent.L = &c.mu
	return c
}

func (c *gatheringConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && !c.closed.Load() && len(c.waiting) >= gatherBytes {
		c.sent.Wait()
	}
	if c.err != nil || c.closed.Load() {
		return 0, cmp.Or(c.err, net.ErrClosed)
	}
	c.waiting = append(c.waiting, p...)
	if !c.sending {
		c.sending = true
		go c.send()
	}
	return len(p), nil
}

func (c *gatheringConn) send() {
	runtime.Gosched() // Let the burst finish.
	c.mu.Lock()
	for c.err == nil && len(c.waiting) > 0 {
		burst := c.waiting
		c.waiting = nil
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

func (c *gatheringConn) Read(p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	return c.Conn.Read(p)
}

// Close leaves the connection to the sender, if there is one. It must not wait: yamux's readers spin until it has returned.
func (c *gatheringConn) Close() error {
	c.mu.Lock()
	c.closed.Store(true)
	c.sent.Broadcast()
	sending := c.sending
	c.mu.Unlock()
	if !sending {
		return c.Conn.Close()
	}
	_ = c.SetWriteDeadline(time.Now().Add(lastWords))
	_ = c.SetReadDeadline(time.Now())
	return nil
}
