// Package simulated has nodes that speak the real RPC protocol, each over its own connection, but start
// no process. Every task succeeds as soon as it is ordered. Start with Start.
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
	// parallelJoins is how many nodes register at once.
	parallelJoins = 32
	// retryPause is the wait after a call has failed.
	retryPause = 100 * time.Millisecond
)

// Start registers n nodes, each of which takes slots tasks at a time. They stop with the
// scope. While the caller holds the returned lock, no task ends.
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
	lab.Parallel(parallelJoins, n, func(i int) {
		name := fmt.Sprint("simulated-", i)
		key := rand.Text()
		node := &node{
			row:     structs.Node{ID: structs.NodeID(transport.IDOf(key)), Name: name, Drivers: []string{driver}, Abilities: structs.HostPrograms | structs.Features, MaxTasks: slots},
			servers: transport.NewServers(transport.ServersConfig{Seeds: seeds, Key: key, Remember: func(transport.Known) {}, Logger: hclog.NewNullLogger()}),
		}
		node.servers.Start(&transport.Mux{})
		context.AfterFunc(ctx, func() { _ = node.servers.Close() })
		lab.Check(node.register(ctx))
		// The heartbeats are spread over the interval, as those of real nodes are.
		running.Go(func() { node.sendHeartbeats(ctx, msg.HeartbeatInterval*time.Duration(i)/time.Duration(n)) })
		running.Go(func() { node.followFeed(ctx, hold.RLocker()) })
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

func (n *node) sendHeartbeats(ctx context.Context, offset time.Duration) {
	for wait := offset; pause.For(ctx, wait) == nil; wait = msg.HeartbeatInterval {
		reply, err := transport.NodeHeartbeat.Call(ctx, n.servers, &msg.HeartbeatRequest{Node: n.row.ID, Registered: n.row.Registered})
		if err == nil && !reply.Current {
			_ = n.register(ctx) // The next heartbeat tries again.
		}
	}
}

// followFeed reports each order in the node's feed as done.
func (n *node) followFeed(ctx context.Context, hold sync.Locker) {
	for index := structs.Index(0); ctx.Err() == nil; {
		orders, err := transport.NodeFeed.Call(ctx, n.servers, &msg.FeedRequest{Node: n.row.ID, QueryOptions: msg.QueryOptions{Index: index}})
		if err == nil && len(orders.Allocations)+len(orders.Cleanups) > 0 {
			hold.Lock()
			report := n.reportOf(orders)
			hold.Unlock()
			_, err = transport.NodeReport.Call(ctx, n.servers, report)
		}
		if err != nil {
			_ = pause.For(ctx, retryPause)
			continue
		}
		index = orders.Index
	}
}

func (n *node) reportOf(orders *msg.FeedReply) *msg.ReportRequest {
	report, now := &msg.ReportRequest{Node: n.row.ID}, structs.TimeOf(time.Now())
	for _, a := range orders.Allocations {
		report.Reports = append(report.Reports, structs.AllocationReport{ID: a.ID, Driver: driver, StartedAt: now, End: &structs.TaskEnd{At: now, ExitCode: new(0)}})
	}
	for _, c := range orders.Cleanups {
		report.Cleaned = append(report.Cleaned, c.ID)
	}
	return report
}
