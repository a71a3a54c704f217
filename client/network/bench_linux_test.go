package network

import (
	"fmt"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/internal/testenv"
)

// benchNode needs a network namespace that is new, as under `go test -exec 'unshare -rn' -bench .`.
func benchNode(b *testing.B) *Node {
	prepared.Do(func() {
		// Only a new namespace has its loopback down.
		isNew = got(net.InterfaceByName("lo"))(b).Flags&net.FlagUp == 0
		if isNew {
			check(b, testenv.RaiseLoopback())
			addHostAddresses(b)
		}
	})
	testenv.OnRequest(b, isNew, "-exec 'unshare -rn'")
	return nodeIn(b, datadir.Slot{Root: b.TempDir()})
}

var (
	prepared sync.Once
	isNew    bool
)

func BenchmarkSilentTask(b *testing.B) {
	n := benchNode(b)
	for b.Loop() {
		w := got(n.Open(1))(b)
		w.ResolvConf()
		check(b, w.Close(true))
	}
}

func BenchmarkTaskWithOneRequest(b *testing.B) {
	n := benchNode(b)
	answer(b, nil, ":80", "host")
	for b.Loop() {
		w := got(n.Open(1))(b)
		if reply := ask(w, "udp", outside+":80") + ask(w, "tcp", outside+":80"); reply != "host?host?" {
			b.Fatal(reply)
		}
		check(b, w.Close(true))
	}
}

func BenchmarkTransfer(b *testing.B) {
	n := benchNode(b)
	task, daemon := open(b, n, 1), open(b, n, 1)
	for _, path := range []struct {
		name           string
		client, server *Network
		address        string
	}{{"loopback", nil, nil, "127.0.0.1:80"}, {"outside", task, nil, outside + ":80"}, {"daemon", task, daemon, at(daemon, "80")}} {
		for sender, direction := range []string{"upload", "download"} {
			for _, streams := range []int{1, 8} {
				b.Run(fmt.Sprintf("%s/%s/%d", path.name, direction, streams), func(b *testing.B) {
					const chunk = 1 << 20
					listener := listen(b, path.server, ":80")
					b.SetBytes(chunk * int64(streams))
					var done sync.WaitGroup
					for range streams {
						ends := [2]net.Conn{got(dial(path.client, "tcp", path.address))(b), got(listener.Accept())(b)}
						done.Go(func() {
							defer ends[sender].Close()
							data := make([]byte, chunk)
							for range b.N {
								_, _ = ends[sender].Write(data) // The reader notices.
							}
						})
						done.Go(func() {
							data := make([]byte, chunk)
							for range b.N {
								if _, err := io.ReadFull(ends[1-sender], data); err != nil {
									b.Error(err)
									return
								}
							}
						})
					}
					done.Wait()
				})
			}
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	n := benchNode(b)
	serve(b, nil, ":80", func(conn *net.TCPConn) { _, _ = io.Copy(conn, struct{ io.Reader }{conn}) })
	for name, w := range map[string]*Network{"loopback": nil, "outside": open(b, n, 1)} {
		b.Run(name, func(b *testing.B) {
			conn, message := got(dial(w, "tcp", outside+":80"))(b), []byte("x")
			for b.Loop() {
				got(conn.Write(message))(b)
				got(conn.Read(message))(b)
			}
		})
	}
}
