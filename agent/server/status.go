package server

import (
	"slices"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/structs/msg"
)

// Metrics returns the server's part of its agent's metrics.
func (s *Server) Metrics() *metrics.Server { return s.metrics }

// vitals is called for each scrape, so it asks no other server, and waits for neither Raft nor the leader's loop.
func (s *Server) vitals() metrics.Vitals {
	contact := s.Contact()
	v := metrics.Vitals{
		HasLeader: contact.Address != "", LastContact: contact.Age, Parked: int(s.parked.Load()),
		Term: s.raft.CurrentTerm(), LastIndex: s.raft.LastIndex(), CommitIndex: s.raft.CommitIndex(), AppliedIndex: s.raft.AppliedIndex(),
	}
	if l, err := s.serving(); err == nil && s.raft.State() == raft.Leader {
		v.Leads, v.Inbox = true, l.inbox.length()
	}
	v.Lag, _ = s.cluster.Lag()
	v.Voters, v.HealthyVoters = s.cluster.CountVoters()
	return v
}

// Status is what this server tells other servers and clients about itself.
func (s *Server) Status() *msg.ServerStatus {
	contact, cluster := s.Contact(), s.store.View().Cluster()
	status := &msg.ServerStatus{
		ID: string(s.cluster.ID()), Lineage: cluster.Lineage, Leader: contact.Address, Serving: s.router.current().serves(),
		LastIndex: s.raft.LastIndex(), LastContact: contact.Age, Format: fsm.FormatVersion, Tokenless: !cluster.Tokens,
		Data: msg.ServerData{Format: cluster.DataFormat(), Migrating: cluster.Migrating != 0, Encrypted: s.storage.EncryptedWith() != ""},
	}
	if s.cluster.LeaderIsGone() {
		status.Leader = ""
	}
	if _, behind := s.cluster.Lag(); behind != nil || s.raft.State() != raft.Leader && s.declinesToLead() {
		status.LastContact = -1 // This marks the server as unhealthy.
	}
	var last raft.Log
	if err := s.storage.Lazy.GetLog(status.LastIndex, &last); err == nil {
		status.LastTerm = last.Term
	}
	for _, m := range s.cluster.Servers() {
		status.Servers = append(status.Servers, s.cluster.Locate(m.ID, m.Address).RPCAddr)
	}
	slices.Sort(status.Servers)
	return status
}

// HasNoState reports whether the server has yet to get any of its cluster's state.
func (s *Server) HasNoState() bool {
	return s.config.Gossip != nil && s.store.View().Cluster().Lineage == ""
}
