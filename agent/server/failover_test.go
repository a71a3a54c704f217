package server_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/limits"
)

// The fast path has one short chance, which a busy machine can spoil with a late survey or a split vote.
// In service Raft's timeouts then take over, but here they are off, so the test tries again with new servers.
func TestADeadLeaderIsReplacedWithoutATimeout(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const tries = 4
	for try := 1; try <= tries; try++ {
		if replacesADeadLeader(t) {
			return
		}
		t.Logf("try %d has left no leader", try)
	}
	t.Error("no dead leader was replaced")
}

// replacesADeadLeader shuts a new cluster's leader down, and reports whether the others get another.
// Shutdown hands nothing over, so to them it is the death of a process. Their timeouts are too long to help.
func replacesADeadLeader(t *testing.T) bool {
	var servers []*member
	for i := range 5 {
		s := launch(t, memberConfig(t, fmt.Sprint("s", i), 5, servers...))
		defer func() { must(t, s.Shutdown()) }()
		servers = append(servers, s)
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
	leadsAll := func(s *member) bool {
		return s.Route().Serving && !slices.ContainsFunc(servers, func(other *member) bool { return other.Contact().Address != s.Addr() })
	}
	for giveUp := time.Now().Add(15 * time.Second); time.Now().Before(giveUp); <-time.After(20 * time.Millisecond) {
		if at := slices.IndexFunc(servers, leadsAll); at >= 0 {
			if servers[at].View().ConfigMap("default", "settings") == nil {
				t.Error("the write is lost")
			}
			return true
		}
	}
	return false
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
