// Package simulated has nodes that speak the real RPC protocol, each over a connection of its own, and run no process:
// every task succeeds as soon as it is ordered.
package simulated

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/bench/lab"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	driver = "raw_exec"
	// joining is how many nodes register at once.
	joining = 32
	// retryPause follows a call that has failed.
	retryPause = 100 * time.Millisecond
)

// Start registers n nodes that take so many tasks each. They end with the scope. No task ends while the result is locked.
func Start(l *lab.Lab, n, slots int, servers ...*lab.Agent) sync.Locker {
	var hold sync.RWMutex
	var seeds []string
	for _, s := range servers {
		seeds = append(seeds, s.RPC)
	}
	ctx, cancel := context.WithCancel(l.Ctx)
	var running sync.WaitGroup
	l.Cleanup(func() {
		cancel()
		running.Wait()
	})
	lab.Parallel(joining, n, func(i int) {
		name := fmt.Sprint("simulated-", i)
		key := rand.Text()
		node := &node{
			row:     structs.Node{ID: structs.NodeID(transport.IDOf(key)), Name: name, Drivers: []string{driver}, Abilities: structs.HostPrograms | structs.Features, MaxTasks: slots},
			servers: transport.NewServers(transport.ServersConfig{Seeds: seeds, Key: key, Remember: func(transport.Known) {}, Logger: hclog.NewNullLogger()}),
		}
		node.servers.Start(&transport.Mux{})
		context.AfterFunc(ctx, func() { _ = node.servers.Close() })
		lab.Check(node.register(ctx))
		// Real nodes do not beat in step.
		running.Go(func() { node.beat(ctx, msg.HeartbeatInterval*time.Duration(i)/time.Duration(n)) })
		running.Go(func() { node.work(ctx, hold.RLocker()) })
	})
	return &hold
}

type node struct {
	row     structs.Node
	servers *transport.Servers
}

func (n *node) register(ctx context.Context) error {
	reply, err := transport.NodeRegister.Call(ctx, n.servers, &msg.RegisterRequest{Node: n.row})
	if err == nil {
		n.row.Registered = reply.Registered
	}
	return err
}

func (n *node) beat(ctx context.Context, offset time.Duration) {
	for wait := offset; pause.For(ctx, wait) == nil; wait = msg.HeartbeatInterval {
		reply, err := transport.NodeHeartbeat.Call(ctx, n.servers, &msg.HeartbeatRequest{Node: n.row.ID, Registered: n.row.Registered})
		if err == nil && !reply.Current {
			_ = n.register(ctx) // The next heartbeat tries again.
		}
	}
}

// work follows the feed, and reports each order as done.
func (n *node) work(ctx context.Context, hold sync.Locker) {
	for index := structs.Index(0); ctx.Err() == nil; {
		orders, err := transport.NodeFeed.Call(ctx, n.servers, &msg.FeedRequest{Node: n.row.ID, QueryOptions: msg.QueryOptions{Index: index}})
		if err == nil && len(orders.Allocations)+len(orders.Cleanups) > 0 {
			hold.Lock()
			news := n.done(orders)
			hold.Unlock()
			_, err = transport.NodeReport.Call(ctx, n.servers, news)
		}
		if err != nil {
			_ = pause.For(ctx, retryPause)
			continue
		}
		index = orders.Index
	}
}

func (n *node) done(orders *msg.FeedReply) *msg.ReportRequest {
	news, now := &msg.ReportRequest{Node: n.row.ID}, structs.TimeOf(time.Now())
	for _, a := range orders.Allocations {
		news.Reports = append(news.Reports, structs.AllocationReport{ID: a.ID, Driver: driver, StartedAt: now, End: &structs.TaskEnd{At: now, ExitCode: new(0)}})
	}
	for _, c := range orders.Cleanups {
		news.Cleaned = append(news.Cleaned, c.ID)
	}
	return news
}
