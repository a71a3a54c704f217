package client

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const (
	neededTimeout = 10 * time.Second
	// After each try the node rests restFactor times as long as the servers took to answer. They read every step of a namespace's
	// unfinished workflows for that, and a node near its budget would otherwise ask whenever a task ends.
	restFactor = 50
	// shortestRest holds only while the budget stays exceeded.
	shortestRest = time.Second
	longestRest  = time.Minute
)

// DiskUsage says how much of its budgets the node uses, and what it has evicted.
func (c *Client) DiskUsage() (*msg.DiskUsage, error) {
	usage, err := c.inventory.Usage()
	kept, keptErr := c.inventory.KeptUsage(c.keeper.budget)
	if err := cmp.Or(err, keptErr); err != nil {
		return nil, err
	}
	total := kept.Total()
	usage.KeepBudget, usage.Claims, usage.Keyed = kept.Budget, total.Claims, total.Keyed
	return usage, nil
}

func (c *Client) serveDiskUsage(context.Context, *msg.DiskRequest) (*msg.DiskUsage, error) {
	return c.DiskUsage()
}

// enforceBudget evicts logs and artifacts whenever finished allocations exceed the disk budget, until ctx ends.
func (c *Client) enforceBudget(ctx context.Context) {
	retry := c.newRetrier("cannot keep to the disk budget")
	for warned := false; ctx.Err() == nil; {
		// index is that of the servers' first answer, and spent how long all of them took.
		var index structs.Index
		var spent time.Duration
		exceeded, err := c.inventory.Trim(ctx, func(namespace string, ids []structs.AllocationID) ([]structs.AllocationID, error) {
			began := time.Now()
			reply, err := callWithin(ctx, neededTimeout, transport.NodeNeeded, c.servers, &msg.NeededRequest{Node: c.node.ID, Namespace: namespace, Allocations: ids})
			if err != nil {
				return nil, err
			}
			index, spent = cmp.Or(index, reply.Index), spent+time.Since(began)
			return reply.Needed, nil
		}, c.logEviction)
		if err != nil {
			retry.backOff(ctx, err)
			continue
		}
		retry.reset()
		if exceeded && !warned {
			c.logger.Warn("the disk budget is exceeded by artifacts that unfinished workflows or caches need; raise -disk-budget, or use an artifact repository")
		}
		warned = exceeded
		rest := min(restFactor*spent, longestRest)
		if exceeded {
			_ = pause.For(ctx, max(rest, shortestRest)) // The next wait notices if ctx has ended.
			c.awaitChange(ctx, index)
			continue
		}
		_ = pause.For(ctx, rest)
		select {
		case <-c.inventory.Added():
		case <-ctx.Done():
		}
	}
}

// awaitChange returns when the node has more to keep, or the servers' state has moved past the index, so that less may be needed.
func (c *Client) awaitChange(ctx context.Context, index structs.Index) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		select {
		case <-c.inventory.Added():
			cancel()
		case <-ctx.Done():
		}
	})
	request := &msg.NeededRequest{Node: c.node.ID, QueryOptions: msg.QueryOptions{Index: index, Wait: limits.DefaultQueryWait}}
	_, _ = callWithin(ctx, request.Wait+time.Minute, transport.NodeNeeded, c.servers, request) // The next try meets any failure again.
}

func (c *Client) logEviction(b *inventory.Batch) {
	c.logger.Info("evicted "+b.Kind.String()+" to keep to -disk-budget", "namespace", b.Namespace, "tasks", len(b.IDs), "size", inventory.FormatBytes(b.Bytes),
		"first", b.IDs[0], "last", b.IDs[len(b.IDs)-1], "budget", inventory.FormatBytes(b.Budget))
}
