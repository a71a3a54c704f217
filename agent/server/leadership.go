package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/server/quiet"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// retryDelay is the wait before a leader whose loop or disk has failed tries again.
	retryDelay = time.Second
	// pollInterval is the wait for something that should happen in a moment, such as a handover.
	pollInterval = 50 * time.Millisecond
)

// leadership is one unbroken period in which this server serves as the leader.
// A Raft term can hold several, since a failed pass ends one and begins the next.
type leadership struct {
	// ctx is cancelled when the leadership ends.
	ctx      context.Context
	raftTerm uint64
	inbox    *inbox
	// restores carries backups to the loop, which restores them between two passes.
	restores chan *restoreRequest
	// partsDropped is set once the state is known to have no parts of an abandoned restore. It belongs to the loop.
	partsDropped bool
	silences     silences
	warnings     quiet.Throttle
}

// followLeadership runs the leader's work for as long as Raft says that this server leads.
func (s *Server) followLeadership() {
	stop := func() {}
	defer func() { stop() }()
	for {
		select {
		case <-s.ctx.Done():
			return
		case leading := <-s.raft.LeaderCh():
			// Raft may drop a signal, so true can follow true with a lost election in between.
			stop()
			if leading {
				stop = startCancellable(s.ctx, s.lead)
			}
		}
	}
}

// lead begins one leadership after another until ctx is cancelled.
func (s *Server) lead(ctx context.Context) {
	if s.config.Gossip != nil {
		defer startCancellable(ctx, s.cluster.Manage)()
		defer startCancellable(ctx, s.shareTime)()
	}
	for ctx.Err() == nil {
		err := s.serveAsLeader(ctx)
		if msg.IsElsewhere(err) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			// A handover is under way, and may yet fail.
			_ = pause.For(ctx, pollInterval)
			continue
		}
		if err != nil && ctx.Err() == nil && s.fsm.Err() == nil && s.raft.State() == raft.Leader {
			s.log.Warn("the leader's loop has stopped", "error", err)
		}
		_ = pause.For(ctx, retryDelay)
	}
}

// serveAsLeader brings the state up to date, and then runs one leadership to its end.
func (s *Server) serveAsLeader(ctx context.Context) (err error) {
	defer state.CatchDiskError(&err)
	raftTerm := s.raft.CurrentTerm()
	// Winning an election does not mean that the state has caught up with the log.
	if err := s.raft.Barrier(0).Error(); err != nil {
		return err
	}
	if err := s.fsm.Err(); err != nil {
		return err
	}
	if err := s.cluster.PublishAddress(); err != nil {
		return err
	}
	if err := s.checkFormat(ctx); err != nil {
		return err
	}
	if err := s.prepareState(); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	l := &leadership{ctx: ctx, raftTerm: raftTerm, inbox: newInbox(), restores: make(chan *restoreRequest)}
	if s.config.DisconnectAfter > 0 {
		defer startCancellable(ctx, func(context.Context) { s.watchNodes(l) })()
	}
	defer l.inbox.close(0, nil)
	defer cancel()

	s.log.Debug("leading", "term", raftTerm, "index", s.store.View().Cluster().Index)
	s.router.setLeadership(l)
	return s.loop(l)
}

// prepareState commits a new leader's first plan. It raises the stored format, records the encryption key,
// and gives a new cluster its lineage.
func (s *Server) prepareState() error {
	view := s.store.View()
	draft, cluster := state.NewDraft(view), *view.Cluster()
	if cluster.Index > structs.FirstIndex && cluster.DataFormat() < fsm.FormatVersion {
		s.log.Info("raising the stored format; older servers will stop", "from", cluster.DataFormat(), "to", fsm.FormatVersion)
	}
	cluster.Raise(fsm.FormatVersion)
	cluster.KeyID = s.config.keys().Data.ID()
	if s.HasNoState() {
		cluster.Lineage = structs.Lineage(s.cluster.ClusterID())
	}
	if cluster != *view.Cluster() {
		draft.Put(&cluster)
	}
	if plan := draft.Plan(); plan != nil {
		return s.commitPlan(plan)
	}
	return nil
}

// serving returns the current leadership, or an error that sends the caller to another server.
func (s *Server) serving() (*leadership, error) {
	if route := s.router.current(); route.serves() {
		return route.leadership, nil
	}
	return nil, membership.ErrNotLeading
}

// Write implements rpc.Leader.
func (s *Server) Write(ctx context.Context, writes ...msg.Write) ([]msg.Outcome, error) {
	l, err := s.serving()
	if err != nil || len(writes) == 0 {
		return nil, err
	}
	began := time.Now()
	outcomes, err := l.inbox.submit(ctx, writes...)
	if err == nil {
		s.metrics.Write.Observe(time.Since(began).Seconds())
	}
	return outcomes, err
}

// Confirm implements rpc.Leader.
func (s *Server) Confirm(ctx context.Context) (<-chan struct{}, error) {
	l, err := s.serving()
	if err != nil {
		return nil, err
	}
	return l.ctx.Done(), s.confirm(ctx, l)
}

// confirm returns nil if this server still led at some instant after the call.
func (s *Server) confirm(ctx context.Context, l *leadership) error {
	leads := s.cluster.StillLeads(ctx, l.ctx.Done())
	if !leads || s.raft.State() != raft.Leader || s.raft.CurrentTerm() != l.raftTerm {
		return membership.ErrNotLeading
	}
	return nil
}

// Heard implements rpc.Leader.
func (s *Server) Heard(node structs.NodeID) {
	if l, err := s.serving(); err == nil {
		l.silences.heard(node)
	}
}

// startCancellable runs work in a goroutine, and returns a function that cancels it and waits for it.
func startCancellable(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
