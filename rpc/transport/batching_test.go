package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func TestGatheredWritesArriveInOrderBeforeTheClose(t *testing.T) {
	near, far := net.Pipe()
	var want bytes.Buffer
	go func() {
		conn := newBatchingConn(undated{near})
		defer conn.Close()
		for i := range 2000 {
			_, _ = io.MultiWriter(&want, conn).Write(bytes.Repeat([]byte{byte(i)}, i))
		}
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Errorf("read %d of %d bytes: %v", len(got), want.Len(), err)
	}
}

// undated gives a closed connection's sender all the time that it needs.
type undated struct{ net.Conn }

func (undated) SetWriteDeadline(time.Time) error { return nil }

func TestAPeerThatDoesNotReadHoldsUpAWriterButNotTheClose(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	conn, accepted := newBatchingConn(undated{near}), make(chan int)
	go func() {
		defer close(accepted)
		for {
			n, err := conn.Write(make([]byte, maxPendingBytes))
			if err != nil {
				return
			}
			accepted <- n
		}
	}()
	total := <-accepted
	_ = conn.Close()
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read after the close gave %v", err)
	}
	for n := range accepted {
		total += n
	}
	if total > 3*maxPendingBytes {
		t.Errorf("%d bytes were taken that could not be sent", total)
	}
}
