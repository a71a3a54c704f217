package server_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// member is a server with real ports.
type member struct {
	*servertest.Cluster
	config server.Config
}

func memberConfig(t *testing.T, id string, expect int, join ...*member) server.Config {
	config, anyPort := servertest.Config(t), netip.MustParseAddrPort("127.0.0.1:0")
	config.ID, config.Name, config.DataDir, config.Logger = id, id, t.TempDir(), config.Logger.Named(id)
	config.Gossip = &membership.GossipConfig{Bind: anyPort, Advertise: anyPort, Expect: expect, DeadAfter: time.Hour}
	for _, other := range join {
		config.Gossip.Join = append(config.Gossip.Join, other.GossipAddr())
	}
	return config
}

// launch starts a server on new ports, and does not wait for a leader.
func launch(t *testing.T, config server.Config) *member {
	t.Helper()
	config.Listener = configIn(t, config.DataDir).Listener
	return launchAsIs(t, config)
}

func launchAsIs(t *testing.T, config server.Config) *member {
	t.Helper()
	s, err := server.Start(config)
	must(t, err)
	t.Cleanup(func() { must(t, s.Shutdown()) })
	return &member{&servertest.Cluster{Server: s, T: t}, config}
}

func startCluster(t *testing.T) (servers []*member) {
	const size = 3
	t.Parallel()
	for i := range size {
		servers = append(servers, launch(t, memberConfig(t, fmt.Sprint("s", i), size, servers...)))
	}
	return servers
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !holds(); <-time.After(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func leaderOf(t *testing.T, servers []*member) *member {
	t.Helper()
	at := -1
	until(t, "all know a leader that serves", func() bool {
		at = slices.IndexFunc(servers, func(s *member) bool { return s.Route().Serving })
		return at >= 0 && !slices.ContainsFunc(servers, func(s *member) bool { return s.Contact().Address != servers[at].Addr() })
	})
	return servers[at]
}

func without(servers []*member, one *member) []*member {
	return slices.DeleteFunc(slices.Clone(servers), func(s *member) bool { return s == one })
}

// sees returns what a server knows of another, which is nothing if it has not heard of it.
func (m *member) sees(id string) (other msg.Member) {
	members := m.Membership().Members(m.T.Context())
	if at := slices.IndexFunc(members, func(other msg.Member) bool { return other.ID == id }); at >= 0 {
		return members[at]
	}
	return other
}

func (m *member) awaitHealthError(t *testing.T, text string) {
	t.Helper()
	until(t, m.config.ID+" says "+text, func() bool { return strings.Contains(fmt.Sprint(m.Health()), text) })
}

func TestAFollowerAnswersAsTheLeaderDoes(t *testing.T) {
	servers := startCluster(t)
	leader := leaderOf(t, servers)
	follower := without(servers, leader)[0]
	follower.Register()
	setLimit(follower.Cluster, 1)
	follower.Submit(servertest.Locking("name: target", 2))
	follower.Finish("target", follower.End)
	follower.Collect()
	follower.Submit(servertest.ConfigMap("settings", "1") + "---\nkind: Secret\nmetadata: {name: settings}\nstringData: {a: b}\n---" + servertest.Locking("name: target", 3))
	follower.End(follower.Live()...)

	options := []cmp.Option{cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true })}
	for name, r := range reads {
		if diff := cmp.Diff(fresh(leader.Cluster, r).reply, fresh(follower.Cluster, r).reply, options...); diff != "" {
			t.Errorf("%s (-leader +follower):\n%s", name, diff)
		}
	}
	until(t, "the replicas are equal", func() bool {
		return !slices.ContainsFunc(servers, func(s *member) bool { return digest(s.Cluster) != digest(leader.Cluster) })
	})
}

func TestQueriesCarryOnAcrossChangesOfLeader(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	for i, change := range []func(leader *member){
		func(leader *member) {
			term, through := leader.Raft().CurrentTerm(), without(servers, leader)[0]
			successor := servertest.Call(through.Cluster, transport.OperatorTransfer, msg.TransferRequest{From: leader.config.ID})
			if now := leaderOf(t, servers); now == leader || successor.ID != now.config.ID || now.Raft().CurrentTerm() != term+1 {
				t.Errorf("%s leads in term %d after %d, and the answer was %s", now.config.ID, now.Raft().CurrentTerm(), term, successor.ID)
			}
		},
		func(leader *member) {
			must(t, leader.Shutdown())
			servers = without(servers, leader)
		},
	} {
		old := leaderOf(t, servers)
		options, parked := msg.QueryOptions{Index: fresh(old.Cluster, reads["configmap"]).index}, map[*member]chan answer{}
		for _, s := range servers {
			answered := make(chan answer, 1)
			parked[s] = answered
			go func() { answered <- reads["configmap"](t.Context(), s.Methods(), options) }()
		}
		change(old)
		leaderOf(t, servers)
		apply(servers[0].Cluster, "settings", fmt.Sprint(i))
		for _, s := range servers {
			if got := <-parked[s]; got.err != nil || got.reply.(*msg.ConfigMapReply).ConfigMap.Data["key"] != fmt.Sprint(i) {
				t.Errorf("after change %d, %s answered %+v", i, s.config.ID, got)
			}
		}
	}
}

// moveAll restarts the servers on new ports.
func moveAll(t *testing.T, servers []*member) {
	for _, s := range servers {
		must(t, s.Shutdown())
	}
	for i, s := range servers {
		s.config.Gossip.Join = nil
		if i > 0 {
			s.config.Gossip.Join = []string{servers[0].GossipAddr()}
		}
		servers[i] = launch(t, s.config)
	}
}

func awaitVoters(t *testing.T, servers []*member) {
	t.Helper()
	until(t, "all are healthy voters at their present addresses", func() bool {
		return !slices.ContainsFunc(servers, func(s *member) bool {
			seen := leaderOf(t, servers).sees(s.config.ID)
			return !seen.Voter || !seen.Healthy || seen.RPCAddr != s.Addr()
		})
	})
}

func TestAClusterFormsAgainOnOtherPorts(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	apply(leaderOf(t, servers).Cluster, "settings", "kept")
	moveAll(t, servers)
	if leaderOf(t, servers).View().ConfigMap("default", "settings") == nil {
		t.Error("the write is lost")
	}
	awaitVoters(t, servers)
}

func TestWipedServersFoundNoSecondCluster(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	leaderOf(t, servers)
	must(t, servers[1].Shutdown())
	must(t, servers[2].Shutdown())
	until(t, "the survivor has no leader", func() bool { return servers[0].Health() != nil })
	// Their IDs are the lowest, and with the survivor they are more than expected.
	for _, id := range []string{"a", "b", "c"} {
		defer launch(t, memberConfig(t, id, 3, servers[0])).awaitHealthError(t, "lost its quorum")
	}
}

func TestFoundingSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	_, err := server.Start(func() server.Config {
		config := memberConfig(t, "aimless", 0)
		config.Listener = configIn(t, "").Listener
		return config
	}())
	expectError(t, err, "-bootstrap-expect")

	first := launch(t, memberConfig(t, "a", 3))
	first.awaitHealthError(t, "1 of 3")
	expectError(t, errorOf(t.Context(), first.Methods(), transport.OperatorBackup, msg.QueryOptions{Stale: true}), "no state yet")
	launch(t, memberConfig(t, "b", 2, first))
	first.awaitHealthError(t, "b has 2")

	must(t, first.Shutdown())
	launch(t, memberConfig(t, "c", 1, first)).awaitHealthError(t, "every -join address")
}

func TestADeadServerIsDroppedOnlyOnceItIsReplaced(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	var servers []*member
	add := func(id string) {
		config := memberConfig(t, id, 3, servers...)
		config.Gossip.DeadAfter = time.Millisecond
		servers = append(servers, launch(t, config))
	}
	add("a")
	add("b")
	add("c")
	leader := leaderOf(t, servers)
	dead := without(servers, leader)[0]
	expectError(t, errorOf(t.Context(), leader.Methods(), transport.OperatorRemovePeer, msg.PeerRequest{Server: dead.config.ID}), "stop it first")
	must(t, dead.Shutdown())
	servers = without(servers, dead)
	until(t, "gossip misses it", func() bool { return leader.sees(dead.config.ID).Status == msg.MemberFailed })
	expectError(t, errorOf(t.Context(), leader.Methods(), transport.OperatorTransfer, msg.TransferRequest{To: dead.config.ID}), "not a healthy voter")
	if !leader.sees(dead.config.ID).Voter {
		t.Fatal("the cluster has shrunk to two")
	}
	add("d")
	until(t, "the new one has taken its place", func() bool { return leader.sees("d").Voter && leader.sees(dead.config.ID).ID == "" })

	must(t, servers[2].Shutdown())
	servertest.Call(servers[0].Cluster, transport.OperatorRemovePeer, msg.PeerRequest{Server: "d"})
	if peers := leaderOf(t, servers[:2]).Status().Servers; len(peers) != 2 {
		t.Errorf("the peers are %v", peers)
	}
}

func TestARemovedServerThatComesBackAtOnceIsAddedAgain(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	leader := leaderOf(t, servers)
	removed := without(servers, leader)[0]
	removed.config.Gossip.Bind = netip.MustParseAddrPort(removed.GossipAddr())
	removed.config.Gossip.Advertise = removed.config.Gossip.Bind
	must(t, removed.Shutdown())
	servertest.Call(leader.Cluster, transport.OperatorRemovePeer, msg.PeerRequest{Server: removed.config.ID})
	launch(t, removed.config)
	until(t, "it votes again", func() bool { return leader.sees(removed.config.ID).Voter })
}

func TestARestartWithoutQuorumKeepsWhatWasApplied(t *testing.T) {
	testenv.Slow(t)
	servers := startCluster(t)
	leader := leaderOf(t, servers)
	apply(leader.Cluster, "settings", "1")
	compact(leader.Cluster)
	apply(leader.Cluster, "settings", "2")
	want := digest(leader.Cluster)
	for _, s := range servers {
		must(t, s.Shutdown())
	}
	again := launch(t, leader.config)
	if digest(again.Cluster) != want {
		t.Fatalf("it has %+v", again.View().ConfigMap("default", "settings"))
	}
	// Raft now applies the same entries a second time.
	other := without(servers, leader)[0].config
	other.Gossip.Join = []string{again.GossipAddr()}
	both := []*member{again, launch(t, other)}
	apply(leaderOf(t, both).Cluster, "settings", "3")
	until(t, "the replicas are equal", func() bool { return digest(both[0].Cluster) == digest(both[1].Cluster) })
}

func TestAClientKeepsToItsClusterAndToItsBackups(t *testing.T) {
	t.Parallel()
	own, other := launch(t, memberConfig(t, "own", 1)), launch(t, memberConfig(t, "other", 1))
	backup := servertest.Call(own.Cluster, transport.OperatorBackup, msg.QueryOptions{}).Data
	learned := make(chan transport.Known, 4)
	dial := func(seed *member, known transport.Known) *transport.Servers {
		client := transport.NewServers(transport.ServersConfig{
			Seeds: []string{seed.Addr()}, Known: known, Key: "key", Logger: seed.config.Logger, Remember: func(k transport.Known) { learned <- k },
		})
		client.Start(&transport.Mux{})
		t.Cleanup(func() { must(t, client.Close()) })
		return client
	}
	dial(own, transport.Known{})
	known := <-learned
	must(t, own.Shutdown())

	stray := dial(other, known)
	until(t, "it says why it waits", func() bool { return strings.Contains(fmt.Sprint(stray.Health()), "another cluster") })
	before := other.Status().Lineage
	servertest.Call(other.Cluster, transport.OperatorRestore, msg.RestoreRequest{Data: backup})
	native := dial(other, transport.Known{Cluster: before.Last()})
	until(t, "the clients of both clusters are served", func() bool { return stray.Health() == nil && native.Health() == nil })
}
