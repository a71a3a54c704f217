package membership

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestACallLastsAsLongAsItMakesProgress(t *testing.T) {
	const size = 20 << 20
	for name, readBytes := range map[string]int{"a slow link": size, "a stalled link": size / 2} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			defer near.Close()
			caller, callee := &callerConn{Conn: near}, &calleeConn{Conn: far}
			go func() {
				for range readBytes / slowestLink {
					time.Sleep(time.Second)
					if _, err := io.CopyN(io.Discard, callee, slowestLink); err != nil {
						return
					}
				}
				_, _ = callee.Write([]byte{1})
			}()
			_ = caller.SetDeadline(time.Now().Add(raftTimeout))
			_, err := caller.Write(make([]byte, size))
			if err == nil {
				_, err = caller.Read(make([]byte, 1))
			}
			if errors.Is(err, os.ErrDeadlineExceeded) != (readBytes < size) {
				t.Errorf("on %s: %v", name, err)
			}
		})
	}
}

func TestAFollowerWaitsForACallButNotForTheRestOfOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		began := time.Now()
		time.AfterFunc(time.Hour, func() { _, _ = near.Write([]byte{1}) })
		callee := &calleeConn{Conn: far}
		n, err := io.ReadFull(callee, make([]byte, 2))
		_, _ = io.Copy(io.Discard, callee) // Raft does so after a snapshot.
		if took := time.Since(began); n != 1 || !errors.Is(err, os.ErrDeadlineExceeded) || took != time.Hour+raftTimeout {
			t.Errorf("%d bytes after %s: %v", n, took, err)
		}
	})
}
