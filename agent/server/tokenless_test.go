package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// readStale reads as a user without a token, by each kind of method that a server answers by itself.
func readStale(m *member) map[string]error {
	ctx := transport.WithOrigin(m.T.Context(), transport.Origin{User: &transport.User{}})
	stale := msg.QueryOptions{Stale: true}
	return map[string]error{
		"nodes":   errorOf(ctx, m.Methods(), transport.NodeList, msg.ListRequest{Namespace: "default", QueryOptions: stale}),
		"backup":  errorOf(ctx, m.Methods(), transport.OperatorBackup, stale),
		"members": errorOf(ctx, m.Methods(), transport.OperatorMembers, stale),
		"metrics": errorOf(ctx, m.Methods(), transport.TokenAccess, msg.AccessRequest{Right: structs.RightMetrics, QueryOptions: stale}),
		"logs":    errorOf(ctx, m.Methods(), transport.AllocationLogs, msg.StepLogsRequest{Namespace: "default", Stale: true}),
	}
}

func expectStaleRefused(t *testing.T, m *member, reason string) {
	t.Helper()
	for what, err := range readStale(m) {
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s of %s: got %v, want %q", what, m.config.ID, err, reason)
		}
	}
}

func bootstrap(m *member) {
	servertest.Call(m.Cluster, transport.TokenBootstrap, msg.BootstrapRequest{Secret: strings.Repeat("A", 26)})
}

func TestEveryServerHasTheFirstTokenOnceItIsAnswered(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	leader := leaderOf(t, servers)
	for _, s := range servers {
		must(t, readStale(s)["members"])
	}
	bootstrap(leader)
	for _, s := range servers {
		expectStaleRefused(t, s, "needs a token")
	}
}

func TestAServerThatMissedTheFirstTokenServesNobody(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	leader := leaderOf(t, servers)
	absent := without(servers, leader)[0]
	until(t, "it has a state", func() bool { return readStale(absent)["nodes"] == nil })
	must(t, absent.Shutdown())
	bootstrap(leader)
	for _, s := range servers {
		must(t, s.Shutdown())
	}
	back := launch(t, absent.config)
	expectStaleRefused(t, back, "may be older than the first")
	ctx := transport.WithOrigin(t.Context(), transport.Origin{User: &transport.User{}})
	if reply, err := transport.StatusLeader.Call(ctx, back.Methods(), &msg.QueryOptions{Stale: true}); err != nil || reply.Address != "" {
		t.Errorf("asked for the leader, it said %v, %v", reply, err)
	}
	expectStaleRefused(t, launch(t, memberConfig(t, "new", 3, back)), "no state yet")
}

func TestAServerThatSawTheOthersGoDownKeepsServingStaleReads(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	survivor := without(servers, leaderOf(t, servers))[0]
	until(t, "it has a state", func() bool { return readStale(survivor)["nodes"] == nil })
	for _, s := range without(servers, survivor) {
		must(t, s.Shutdown())
	}
	until(t, "any lease from a leader is over", func() bool {
		for what, err := range readStale(survivor) {
			if err != nil {
				t.Fatalf("%s: %v", what, err)
			}
		}
		return survivor.Contact().Age > 6*time.Second
	})
}
