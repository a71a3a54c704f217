package rpc

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// This file has the servers' part in the nodes' disk budgets. None of it writes to Raft.

func (e *endpoints) serveDisks() {
	serve(e, transport.NodeNeeded, theNode, e.needed)
	serve(e, transport.NodeDisk, anyReader, e.diskUsage)
	serveHere(e, transport.ServerDisk, servers, e.diskUsageHere)
}

// needed tells a node which of the artifacts that it would evict must stay.
func (e *endpoints) needed(ctx context.Context, r *msg.NeededRequest) (*msg.NeededReply, error) {
	if err := limits.EvictionBatch.Check("the number of allocations", len(r.Allocations)); err != nil {
		return nil, msg.Errorf(msg.CodeTooLarge, "%v", err)
	}
	view, meta, err := e.query(ctx, r.QueryOptions, e.watchAll)
	if err != nil || len(r.Allocations) == 0 {
		return &msg.NeededReply{QueryMeta: meta}, err
	}
	return &msg.NeededReply{Needed: neededOf(view, cmp.Or(r.Namespace, structs.AllNamespaces), r.Allocations), QueryMeta: meta}, nil
}

// neededOf returns those of the allocations whose artifacts an unfinished workflow or a cache refers to. The workflow need not be
// the one that saved them: it may have them from a cache, or be a memoized resubmission.
func neededOf(view *state.View, namespace string, ids []structs.AllocationID) []structs.AllocationID {
	needed := make(map[structs.AllocationID]bool, len(ids))
	for _, id := range ids {
		needed[id] = false
	}
	mark := func(artifacts []structs.Artifact) {
		for i := range artifacts {
			if held := artifacts[i].Held; held != nil && !held.Kept {
				if _, asked := needed[held.Allocation]; asked {
					needed[held.Allocation] = true
				}
			}
		}
	}
	for w := range view.Unfinished(namespace) {
		if w.Chunks > 0 {
			return ids // Its steps are being unpacked, and may refer to any of them.
		}
		for step := range view.Steps(w.ID, structs.TopSeq) {
			mark(step.InputArtifacts)
			mark(step.OutputArtifacts)
		}
	}
	// A cache entry does not learn that its artifact was evicted, so every later hit on it would fail its workflow.
	for cache := range configMapsOf(view, namespace) {
		mark(cache.CachedArtifacts())
	}
	now := structs.TimeOf(time.Now())
	return slices.DeleteFunc(slices.Clone(ids), func(id structs.AllocationID) bool { return !needed[id] && !view.IsPinned(id, namespace, now) })
}

// diskUsage asks a node how much of its disk budget it uses.
func (e *endpoints) diskUsage(ctx context.Context, r *msg.DiskRequest) (*msg.DiskUsage, error) {
	node, refusal := e.Store.View().FindNode(r.Node, (*structs.Node).Connected)
	switch {
	case refusal != nil:
		return nil, refusal
	case !node.Connected():
		return nil, msg.Errorf(msg.CodeConflict, "only the node %s knows how much of its disk it uses, and it is away (%s)", node.Name, node.Status)
	case node.Version == "" && len(node.Supervisors) == 0:
		return nil, msg.Errorf(msg.CodeConflict, "the node %s is of the first release, which has no disk budget", node.Name)
	}
	return askNode(ctx, e, node.ID, transport.ClientDisk, transport.ServerDisk, &msg.DiskRequest{Node: string(node.ID)})
}

// diskUsageHere passes on another server's request to a node that is connected to this one.
func (e *endpoints) diskUsageHere(ctx context.Context, r *msg.DiskRequest) (*msg.DiskUsage, error) {
	return askHere(ctx, e, structs.NodeID(r.Node), transport.ClientDisk, r)
}
