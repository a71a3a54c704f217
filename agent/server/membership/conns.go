package membership

import (
	"net"
	"slices"
	"time"
)

// Raft gives an append a fixed time however large it is, and a snapshot hours however dead its peer.
// These connections time its calls by their progress instead. One carries a call and its reply in turn.

const (
	// progressBytes is how much of a call is written under one deadline.
	progressBytes = 256 << 10
	// What has been written may lie in buffers of up to bufferedBytes, and leave them as slowly as slowestLink bytes a second.
	bufferedBytes, slowestLink = 8 << 20, 64 << 10
)

// callerConn is the end that sends calls.
type callerConn struct {
	net.Conn
	// replyBy is Raft's own deadline, which for a snapshot leaves the follower time to load it.
	replyBy time.Time
	// written counts the bytes of the present call.
	written int
}

// SetDeadline is how Raft begins each call.
func (c *callerConn) SetDeadline(deadline time.Time) error {
	c.replyBy, c.written = deadline, 0
	return nil
}

func (c *callerConn) nextDeadline() time.Time {
	return time.Now().Add(raftTimeout + time.Duration(min(c.written, bufferedBytes))*time.Second/slowestLink)
}

func (c *callerConn) Write(p []byte) (total int, _ error) {
	for part := range slices.Chunk(p, progressBytes) {
		c.written += len(part)
		_ = c.SetWriteDeadline(c.nextDeadline()) // If this fails, so does the write.
		n, err := c.Conn.Write(part)
		total += n
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func (c *callerConn) Read(p []byte) (int, error) {
	deadline := c.nextDeadline()
	if c.replyBy.After(deadline) {
		deadline = c.replyBy
	}
	_ = c.SetReadDeadline(deadline) // If this fails, so does the read.
	return c.Conn.Read(p)
}

// calleeConn is the end that answers. It may wait for a call for ever, but not for the rest of one:
// Raft reads a snapshot in its main loop, and cannot vote until that ends.
type calleeConn struct {
	net.Conn
	inCall bool
	// onClose is called when Raft closes the connection, which it does once the caller has.
	onClose func()
}

func (c *calleeConn) Read(p []byte) (int, error) {
	var deadline time.Time
	if c.inCall {
		deadline = time.Now().Add(raftTimeout)
	}
	_ = c.SetReadDeadline(deadline) // If this fails, so does the read.
	n, err := c.Conn.Read(p)
	if err != nil && c.inCall {
		c.Conn.Close() // Raft reads on after an error, to drain a snapshot.
	}
	c.inCall = true
	return n, err
}

func (c *calleeConn) Write(p []byte) (int, error) {
	c.inCall = false
	return c.Conn.Write(p)
}

func (c *calleeConn) Close() error {
	c.onClose()
	return c.Conn.Close()
}
