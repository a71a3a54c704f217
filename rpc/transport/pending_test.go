package transport

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs/limits"
)

func TestANewConnectionReplacesOnlyOneThatKeepsThePortWaiting(t *testing.T) {
	limittest.Lower(t, &limits.Handshakes, 2)
	for name, dialer := range map[string]func(net.Conn){
		"silent": func(net.Conn) {},
		"slow": func(conn net.Conn) {
			for err := error(nil); err == nil; _, err = conn.Write([]byte{0}) {
				time.Sleep(pendingGrace / 7)
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, began := NewPending(), time.Now()
			// Nothing reads this one, as if it waited for the CPU.
			busyDialer, busy := net.Pipe()
			defer p.Add(busy).Close()

			near, far := net.Pipe()
			var closed atomic.Bool
			held := p.Add(far)
			go dialer(near)
			go func() {
				_, _ = io.Copy(io.Discard, held)
				held.Close()
				closed.Store(true)
			}()
			if time.Since(began) != 0 {
				t.Errorf("%s: a connection within the limit has waited", name)
			}

			_, next := net.Pipe()
			defer p.Add(next).Close()
			took := time.Since(began)
			time.Sleep(pendingGrace)
			if took != pendingGrace || !closed.Load() {
				t.Errorf("%s: a place came after %s, and closed is %t", name, took, closed.Load())
			}
			if err := busyDialer.SetDeadline(time.Time{}); err != nil {
				t.Errorf("%s: the busy connection has been closed", name)
			}
		})
	}
}
