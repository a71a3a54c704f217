package membership

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/rpc/transport"
)

const (
	// roundTrip is how long the follower takes to answer.
	roundTrip = 10 * time.Millisecond
	// On a fake clock a check's first heartbeat is sent at the very instant that the check begins, and so does not count.
	longestCheck = 2 * roundTrip
)

// pipes is one end of a network in memory. Its connections close with the test.
type pipes struct {
	t       *testing.T
	in, out chan net.Conn
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.in:
		return conn, nil
	case <-p.t.Context().Done():
		return nil, net.ErrClosed
	}
}

func (p pipes) Dial(raft.ServerAddress, time.Duration) (net.Conn, error) {
	near, far := net.Pipe()
	context.AfterFunc(p.t.Context(), func() { near.Close() })
	p.out <- far
	return near, nil
}

func (pipes) Addr() net.Addr { return advertisedAddr("pipe") }
func (pipes) Close() error   { return nil }

// leaderOfTwo is a real Raft leader, whose one follower agrees to everything after roundTrip.
type leaderOfTwo struct {
	*Cluster
	stop    func()
	appends atomic.Int64
}

func startLeaderOfTwo(t *testing.T) *leaderOfTwo {
	t.Helper()
	log, link := hclog.NewNullLogger(), make(chan net.Conn, 100)
	ctx, cancel := context.WithCancel(t.Context())
	c := &Cluster{config: Config{ID: "leader"}, ctx: ctx, checkWanted: make(chan struct{}, 1), pool: transport.NewPool(nil, nil, log)}
	c.nextCheck.Store(newQuorumCheck())
	storage, _ := raftstore.Open("", log) // A store in memory always opens.
	c.log, c.port = log, newPort(c)
	c.useTransport(pipes{t: t, out: link}, storage.Lazy)
	follower := raft.NewNetworkTransportWithLogger(pipes{t: t, in: link}, raftConnections, raftTimeout, log)
	l := &leaderOfTwo{Cluster: c}
	go l.answer(t.Context(), follower.Consumer())

	config, store, snapshots := raft.DefaultConfig(), raft.NewInmemStore(), raft.NewInmemSnapshotStore()
	config.LocalID, config.Logger, config.PreVoteDisabled = "leader", log, true
	config.CommitTimeout = time.Hour // All requests are then heartbeats.
	members := raft.Configuration{Servers: []raft.Server{{ID: "leader", Address: "a"}, {ID: "follower", Address: "b"}}}
	if err := raft.BootstrapCluster(config, store, store, snapshots, c.transport, members); err != nil {
		t.Fatal(err)
	}
	var err error
	c.raft, err = raft.NewRaft(config, &raft.MockFSM{}, store, store, snapshots, c.transport)
	if err != nil {
		t.Fatal(err)
	}
	c.tasks.Go(c.runChecks)
	l.stop = sync.OnceFunc(func() {
		cancel()
		_ = c.Close()
		_ = follower.Close()
	})
	<-c.raft.LeaderCh()
	time.Sleep(time.Second)
	return l
}

func (l *leaderOfTwo) answer(ctx context.Context, calls <-chan raft.RPC) {
	for {
		select {
		case <-ctx.Done():
			return
		case call := <-calls:
			switch request := call.Command.(type) {
			case *raft.RequestVoteRequest:
				call.Respond(&raft.RequestVoteResponse{Term: request.Term, Granted: true}, nil)
			case *raft.AppendEntriesRequest:
				l.appends.Add(1)
				time.AfterFunc(roundTrip, func() { call.Respond(&raft.AppendEntriesResponse{Term: request.Term, Success: true}, nil) })
			}
		}
	}
}

// A read that took less than one round trip has counted an older heartbeat, and one that took more than two checks was passed over.
// Every other caller gives up, among them those that asked for a check.
func TestReadsShareHeartbeatsButCountOnlyLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds, readsPerRound = 20, 50
		leader := startLeaderOfTwo(t)
		defer leader.stop()
		before := leader.appends.Load()
		var reads sync.WaitGroup
		for i := range rounds * readsPerRound {
			reads.Go(func() {
				timeout, least, most := time.Hour, roundTrip, 2*longestCheck
				givesUp := i%2 == 0
				if givesUp {
					timeout, least, most = roundTrip/2, roundTrip/2, roundTrip/2
				}
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				began := time.Now()
				leads := leader.StillLeads(ctx, nil)
				if took := time.Since(began); leads == givesUp || took < least || took > most {
					t.Errorf("read %d got %t after %s", i, leads, took)
				}
			})
			time.Sleep(roundTrip / readsPerRound)
		}
		reads.Wait()
		if sent := leader.appends.Load() - before; sent > rounds+5 {
			t.Errorf("%d heartbeats were sent in the time of %d", sent, rounds)
		}
	})
}

// Raft may never answer a call that it gets as it stops. The bubble fails the test if a goroutine is left waiting for one.
func TestNoRoundOfHeartbeatsOutlivesRaft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := startLeaderOfTwo(t)
		leader.stop()
		for range 20 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if leader.StillLeads(ctx, nil) {
				t.Error("a stopped server leads")
			}
			cancel()
		}
	})
}
