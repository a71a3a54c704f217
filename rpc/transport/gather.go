package transport

import (
	"net"
	"runtime"
	"sync"
	"time"
)

const (
	// gatherBytes is how much may wait to be sent before a writer waits too.
	gatherBytes = 64 << 10
	// lastWords is how long Close lets a peer take what still waits.
	lastWords = 100 * time.Millisecond
)

// gatheringConn sends what was written in a burst with one system call. yamux writes a call's opening, header and body one by one.
// A failure shows at a later write, and closes the connection.
type gatheringConn struct {
	net.Conn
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
	for c.err == nil && len(c.waiting) >= gatherBytes {
		c.sent.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	if c.waiting = append(c.waiting, p...); !c.sending {
		c.sending = true
		go c.send()
	}
	return len(p), nil
}

func (c *gatheringConn) send() {
	runtime.Gosched() // Let the burst finish.
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && len(c.waiting) > 0 {
		burst := c.waiting
		c.waiting = nil
		c.mu.Unlock()
		_, err := c.Conn.Write(burst)
		if err != nil {
			_ = c.Conn.Close()
		}
		c.mu.Lock()
		c.err = err
		c.sent.Broadcast()
	}
	c.sending = false
	c.sent.Broadcast()
}

func (c *gatheringConn) Close() error {
	_ = c.SetWriteDeadline(time.Now().Add(lastWords))
	c.mu.Lock()
	for c.sending {
		c.sent.Wait()
	}
	c.mu.Unlock()
	return c.Conn.Close()
}
