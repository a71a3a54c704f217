package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/bench/lab"
)

const (
	leaderKills = 15
	// The loaded cluster shares each core with spinnersPerCore busy threads, for loadSeconds.
	spinnersPerCore, loadSeconds = 8, 60
)

// failover times the way from the leader's SIGKILL to the next acknowledged write, and then counts the elections on a loaded machine.
func failover(l *lab.Lab) {
	servers := l.Servers(3)
	var addresses []string
	for _, s := range servers {
		addresses = append(addresses, s.HTTP)
	}
	client, writes := lab.Must(api.New(api.Config{Addresses: addresses})), 0
	write := func() {
		writes++
		lab.Must(client.Apply(l.Ctx, fmt.Appendf(nil, "kind: ConfigMap\nmetadata: {name: pulse}\ndata: {n: '%d'}\n", writes), api.ApplyOptions{}))
	}

	var waits []float64
	for range l.Size(leaderKills) {
		leader := awaitLeader(l, servers)
		waits = append(waits, lab.Timed(func() {
			leader.Kill()
			write()
		}))
		leader.Restart()
	}
	l.Report(lab.Figure{
		What: "From the leader's SIGKILL to the next write, median", Value: lab.Median(waits) * 1000, Unit: "ms", AtMost: new(1000.0),
		Detail: fmt.Sprintf("the worst of %d took %s", len(waits), lab.Millis(slices.Max(waits))),
	})

	term := awaitLeader(l, servers).Metric("weir_raft_term")
	writes = 0
	underLoad(l.Ctx, time.Duration(l.Size(loadSeconds))*time.Second, write)
	l.Report(lab.Figure{
		What: "Elections on a loaded machine", Value: awaitLeader(l, servers).Metric("weir_raft_term") - term, Unit: "terms", AtMost: new(0.0),
		Detail: fmt.Sprintf("%d writes in %d s, beside %d busy threads a core", writes, l.Size(loadSeconds), spinnersPerCore),
	})
}

// awaitLeader returns the leader, once it counts all servers as healthy voters.
func awaitLeader(l *lab.Lab, servers []*lab.Agent) *lab.Agent {
	at := -1
	l.Until("all servers are healthy voters", func() bool {
		at = slices.IndexFunc(servers, func(s *lab.Agent) bool { return int(s.Metric("weir_raft_healthy_voters")) == len(servers) })
		return at >= 0
	})
	return servers[at]
}

// underLoad repeats work for a while, during which busy threads compete for every core.
func underLoad(ctx context.Context, duration time.Duration, work func()) {
	spinners := spinnersPerCore * runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(spinners + runtime.NumCPU()))
	ctx, cancel := context.WithTimeout(ctx, duration)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for range spinners {
		running.Go(func() {
			for ctx.Err() == nil {
				continue
			}
		})
	}
	for ctx.Err() == nil {
		work()
	}
}
