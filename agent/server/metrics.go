package server

import (
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/scheduler"
)

// Metrics returns the server's part of its agent's metrics.
func (s *Server) Metrics() *metrics.Server { return s.metrics }

// vitals asks no other server, and waits for neither Raft nor the leader's loop.
func (s *Server) vitals() metrics.Vitals {
	contact := s.Contact()
	v := metrics.Vitals{
		HasLeader: contact.Address != "", LastContact: contact.Age, Parked: int(s.parked.Load()),
		Term: s.raft.CurrentTerm(), LastIndex: s.raft.LastIndex(), CommitIndex: s.raft.CommitIndex(), AppliedIndex: s.raft.AppliedIndex(),
	}
	if t, err := s.serving(); err == nil && s.raft.State() == raft.Leader {
		v.Leads, v.Inbox = true, t.inbox.length()
	}
	v.Voters, v.HealthyVoters = s.cluster.CountVoters()
	return v
}

// recordWaits is for a pass that has been committed.
func (s *Server) recordWaits(waits scheduler.Waits) {
	for _, wait := range waits.ForLocks {
		s.metrics.LockWait.Observe(wait.Seconds())
	}
	for _, wait := range waits.ForNodes {
		s.metrics.NodeWait.Observe(wait.Seconds())
	}
}
