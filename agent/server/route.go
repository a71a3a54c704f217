package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var errNoLeader = msg.Errorf(msg.CodeUnavailable, "no leader is serving")

// watchLeader has the gate look whenever Raft has another leader, or none, which wakes those who wait.
func (s *Server) watchLeader() {
	changes := make(chan raft.Observation, 1)
	observer := raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, isLeader := o.Data.(raft.LeaderObservation)
		return isLeader
	})
	s.raft.RegisterObserver(observer)
	defer s.raft.DeregisterObserver(observer)
	defer s.gate.close()
	for known := raft.ServerID(""); s.life.Err() == nil; {
		if id := s.gate.current().id; id != known {
			known = id
			if id != "" {
				s.metrics.LeaderChanges.Inc()
			}
			if s.config.Gossip != nil && id == "" {
				s.log.Info("no leader is known")
			} else if s.config.Gossip != nil {
				s.log.Info("the cluster has a leader", "name", s.cluster.NameOf(id), "address", s.Contact().Address)
			}
		}
		select {
		case <-changes:
		case <-s.life.Done():
		}
	}
}

// Route implements rpc.Leader.
func (s *Server) Route() rpc.Route {
	now := s.gate.current()
	route := rpc.Route{Serving: now.serves(), Life: now.life}
	if now.id != "" && now.id != s.cluster.ID() {
		route.Leader = s.cluster.Caller(now.id, now.address)
	}
	if !route.Serving && route.Leader == nil {
		if err := s.storage.WriteError(); err != nil {
			route.Trouble = fmt.Errorf("this server cannot write its log: %w", err)
		}
	}
	return route
}

// AwaitLeader returns once this server leads and serves, or knows that another leads.
func (s *Server) AwaitLeader(ctx context.Context) error {
	for {
		route := s.Route()
		if route.Serving || route.Leader != nil {
			return nil
		}
		select {
		case <-route.Life.Done():
		case <-ctx.Done():
			return ctx.Err()
		case <-s.life.Done():
			return context.Cause(s.life)
		}
	}
}

// Health returns nil if a leader is known, and else the reason.
func (s *Server) Health() error {
	if err := context.Cause(s.life); err != nil {
		return err
	}
	switch route := s.Route(); {
	case route.Serving || route.Leader != nil:
		return nil
	case route.Trouble != nil:
		return msg.Errorf(msg.CodeUnavailable, "%v, and %v", errNoLeader, route.Trouble)
	}
	return cmp.Or(s.cluster.JoinError(), error(errNoLeader))
}

func (s *Server) serving() (*term, error) {
	if now := s.gate.current(); now.serves() {
		return now.term, nil
	}
	return nil, membership.ErrNotLeading
}

// Write implements rpc.Leader.
func (s *Server) Write(ctx context.Context, writes ...msg.Write) ([]msg.Outcome, error) {
	t, err := s.serving()
	if err != nil || len(writes) == 0 {
		return nil, err
	}
	began := time.Now()
	outcomes, err := t.write(ctx, writes...)
	if err == nil {
		s.metrics.Write.Observe(time.Since(began).Seconds())
	}
	return outcomes, err
}

// Confirm implements rpc.Leader.
func (s *Server) Confirm(ctx context.Context) (<-chan struct{}, error) {
	t, err := s.serving()
	if err != nil {
		return nil, err
	}
	return t.life.Done(), t.confirm(ctx)
}

// Heard implements rpc.Leader.
func (s *Server) Heard(node structs.NodeID) {
	if t, err := s.serving(); err == nil {
		t.silences.heard(node)
	}
}

// Contact implements rpc.Leader.
func (s *Server) Contact() rpc.Contact {
	var contact rpc.Contact
	if address, id := s.raft.LeaderWithID(); id != "" {
		contact.Address = s.cluster.Locate(id, address)
	}
	if last := s.raft.LastContact(); s.raft.State() != raft.Leader && !last.IsZero() {
		contact.Age = time.Since(last)
	}
	return contact
}

// Status implements rpc.Peers.
func (s *Server) Status() *msg.ServerStatus {
	contact, cluster := s.Contact(), s.store.View().Cluster()
	status := &msg.ServerStatus{
		ID: string(s.cluster.ID()), Lineage: cluster.Lineage, Leader: contact.Address, Serving: s.Route().Serving,
		LastIndex: s.raft.LastIndex(), LastContact: contact.Age, Format: fsm.FormatVersion, Tokenless: !cluster.Tokens,
		Data: msg.ServerData{Format: cluster.DataFormat(), Migrating: cluster.Migrating != 0, Encrypted: s.storage.EncryptedWith() != ""},
	}
	if s.raft.State() != raft.Leader && (s.raft.LastContact().IsZero() || s.declinesToLead()) {
		status.LastContact = -1
	}
	var last raft.Log
	if s.storage.Logs.GetLog(status.LastIndex, &last) == nil {
		status.LastTerm = last.Term
	}
	for _, m := range s.cluster.Servers() {
		status.Servers = append(status.Servers, s.cluster.Locate(m.ID, m.Address))
	}
	slices.Sort(status.Servers)
	return status
}

// Blank implements rpc.Peers.
func (s *Server) Blank() bool {
	return s.config.Gossip != nil && s.store.View().Cluster().Lineage == ""
}
