package client

import (
	"cmp"
	"context"

	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// This file moves finished allocations from the supervisor's ledger to the inventory, and answers for them once they are there.

// listFinished puts the supervisor's notes in the inventory, until ctx ends.
func (s *session) listFinished(ctx context.Context) {
	s.listing.Lock()
	s.listFolders()
	s.listing.Unlock()
	retry := s.newRetrier("cannot record finished tasks")
	for {
		var notes []ledger.Note
		select {
		case notes = <-s.notes:
		case damage := <-s.inventory.Damaged():
			s.logger.Warn("listing the node's logs and artifacts anew, without their namespaces, outcomes and evictions", "error", damage)
			s.listing.Lock()
			s.listFolders()
			s.listing.Unlock()
			continue
		case <-ctx.Done():
			return
		}
		for err := s.list(notes); err != nil; err = s.list(notes) {
			retry.backOff(ctx, err)
			if ctx.Err() != nil {
				return
			}
		}
		retry.reset()
		s.listing.Lock()
		s.conn.Send(&proto.Orders{Listed: notes})
		s.listing.Unlock()
	}
}

// listFolders sends the supervisor the allocations that have a folder but no entry. Only it can tell which of them still run,
// and the others come back as notes. The caller holds listing.
func (s *session) listFolders() {
	found, err := s.inventory.Unlisted()
	if err != nil {
		s.logger.Warn("older logs and artifacts may not count against the disk budget", "error", err)
	} else if len(found) > 0 {
		s.conn.Send(&proto.Orders{Finished: found})
	}
	s.keeper.survey()
}

// list brings the inventory up to date with some notes.
func (c *Client) list(notes []ledger.Note) error {
	var added []inventory.Entry
	var removed []structs.AllocationID
	for _, note := range notes {
		if note.Removed {
			removed = append(removed, note.ID)
			continue
		}
		entry := inventory.Entry{ID: note.ID, Namespace: note.Namespace, Failed: note.Failed, Ended: note.Ended}
		if note.Collected {
			entry.Parts[inventory.Logs].Evicted = &inventory.Eviction{}
		}
		added = append(added, entry)
	}
	return cmp.Or(c.inventory.Remove(removed...), c.inventory.Add(added...))
}

// sendOrders gives orders from the servers, and says which of their allocations have run before. The lock keeps
// the supervisor from forgetting an allocation between the look at the inventory and the order's arrival.
func (s *session) sendOrders(orders *proto.Orders) {
	ids := lists.Map(orders.Allocations, func(a *structs.Allocation) structs.AllocationID { return a.ID })
	if orders.Settle != nil {
		ids = append(ids, orders.Settle.Started...)
	}
	s.keeper.review(orders)
	s.listing.Lock()
	defer s.listing.Unlock()
	for _, id := range ids {
		// If the inventory cannot be read, the task ends as Error, since it may have run.
		entry, err := s.inventory.Get(id)
		if err != nil {
			s.logger.Error("cannot tell whether a task has run before, so it is not started", "allocation", id, "error", err)
		}
		if entry != nil || err != nil {
			orders.Finished = append(orders.Finished, id)
		}
	}
	if s.inventory.Lost() {
		s.listFolders() // Only the folders are left to tell what has run before.
	}
	s.conn.Send(orders)
}

// readLogs answers the servers' request for part of a log.
func (c *Client) readLogs(ctx context.Context, request *msg.LogsRequest) (_ *msg.LogsReply, err error) {
	defer panics.Recover(&err)
	entry, dropped, err := c.inventory.Find(request.Allocation)
	if err != nil {
		return nil, err
	}
	reply, err := c.current.Load().ReadLogs(ctx, request, entry != nil || dropped)
	if err != nil {
		return nil, err
	}
	// This is checked after the read, which may have found the files half removed.
	switch entry, dropped, err := c.inventory.Find(request.Allocation); {
	case err != nil:
		return nil, err
	case entry != nil && entry.Parts[inventory.Logs].Evicted != nil:
		return &msg.LogsReply{Next: request.Offset, Ended: true, Evicted: "the log was " + entry.Parts[inventory.Logs].Evicted.String()}, nil
	case dropped && reply.Ended && reply.Next == 0:
		reply.Evicted = "the log was either empty or " + inventory.Dropped
	}
	return reply, nil
}

// artifactEviction says when and why an allocation's artifacts were evicted, or returns "" if they were not.
func (c *Client) artifactEviction(id structs.AllocationID) string {
	// With an error, the reader is only told that the artifact is gone.
	switch entry, dropped, _ := c.inventory.Find(id); {
	case entry != nil && entry.Parts[inventory.Artifacts].Evicted != nil:
		return entry.Parts[inventory.Artifacts].Evicted.String()
	case dropped:
		return inventory.Dropped
	default:
		return ""
	}
}

func (c *Client) closeInventory() {
	if err := c.inventory.Close(); err != nil {
		c.logger.Warn("cannot close the inventory", "error", err)
	}
}
