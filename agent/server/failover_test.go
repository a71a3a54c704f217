package server_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/limits"
)

// Shutdown hands nothing over, so to the others it is the death of a process. Their timeouts are too long to help.
func TestADeadLeaderIsReplacedWithoutATimeout(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	var servers []*member
	for i := range 5 {
		servers = append(servers, launch(t, memberConfig(t, fmt.Sprint("s", i), 5, servers...)))
	}
	awaitVoters(t, servers)
	leader := leaderOf(t, servers)
	apply(leader.Cluster, "settings", "kept")
	servers = without(servers, leader)
	for _, s := range servers {
		timeouts := s.Raft().ReloadableConfig()
		timeouts.HeartbeatTimeout, timeouts.ElectionTimeout = time.Hour, time.Hour
		must(t, s.Raft().ReloadConfig(timeouts))
	}
	must(t, leader.Shutdown())
	if leaderOf(t, servers).View().ConfigMap("default", "settings") == nil {
		t.Error("the write is lost")
	}
}

func TestSilentConnectionsGiveWayOnBothPorts(t *testing.T) {
	testenv.Slow(t)
	limittest.Lower(t, &limits.Handshakes, 8)
	first := launch(t, memberConfig(t, "first", 1))
	leaderOf(t, []*member{first})
	for _, address := range []string{first.Addr(), first.GossipAddr()} {
		began := time.Now()
		var silent []net.Conn
		for range limits.Handshakes.Max + 1 {
			conn, err := net.Dial("tcp", address)
			must(t, err)
			defer conn.Close()
			silent = append(silent, conn)
		}
		// Before this deadline no handshake has timed out, so a connection that ends has been replaced.
		ends := make(chan error, len(silent))
		for _, conn := range silent {
			must(t, conn.SetDeadline(began.Add(limits.HandshakeTimeout-time.Millisecond)))
			go func() {
				_, err := conn.Read(make([]byte, 1))
				ends <- err
			}()
		}
		if err := <-ends; errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("no connection to %s has given way", address)
		}
	}
	awaitVoters(t, []*member{first, launch(t, memberConfig(t, "second", 0, first))})
}
