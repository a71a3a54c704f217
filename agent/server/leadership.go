package server

import (
	"context"
	"errors"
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

// retryPause is the wait before a leader whose loop or disk has failed tries again.
const retryPause, handoverPause = time.Second, 50 * time.Millisecond

// term is one unbroken spell of serving as the leader.
type term struct {
	life  context.Context
	inbox *inbox
	// restores brings the loop the work that it does between two passes.
	restores  chan *restoration
	silences  silences
	complaint quiet.Throttle
	// confirm returns nil if the server still led at some instant after the call.
	confirm func(context.Context) error
}

func (t *term) write(ctx context.Context, writes ...msg.Write) ([]msg.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	d, err := t.inbox.add(writes)
	if err != nil {
		return nil, err
	}
	select {
	case <-d.done:
		if d.err != nil {
			return nil, d.err
		}
		return d.outcomes, nil
	case <-ctx.Done():
		return nil, msg.OutcomeUnknown(context.Cause(ctx))
	}
}

// followLeadership runs the leader's work for as long as Raft says that this server leads.
func (s *Server) followLeadership() {
	stop := func() {}
	defer func() { stop() }()
	for {
		select {
		case <-s.life.Done():
			return
		case leading := <-s.raft.LeaderCh():
			// The channel drops signals, so two gains in a row hide a loss.
			stop()
			if leading {
				stop = background(s.life, s.lead)
			}
		}
	}
}

func (s *Server) lead(ctx context.Context) {
	if s.config.Gossip != nil {
		defer background(ctx, s.cluster.Manage)()
	}
	for ctx.Err() == nil {
		err := s.serveTerm(ctx)
		if msg.IsElsewhere(err) || errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			// A handover is under way, and may yet fail.
			_ = pause.For(ctx, handoverPause)
			continue
		}
		if err != nil && ctx.Err() == nil && s.fsm.Err() == nil && s.raft.State() == raft.Leader {
			s.log.Warn("the leader's loop has stopped", "error", err)
		}
		_ = pause.For(ctx, retryPause)
	}
}

func (s *Server) serveTerm(ctx context.Context) error {
	number := s.raft.CurrentTerm()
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

	checks := newSharedCheck(s.cluster.StillLeads)
	defer background(ctx, checks.run)()
	ctx, cancel := context.WithCancel(ctx)
	t := &term{life: ctx, inbox: newInbox(), restores: make(chan *restoration)}
	t.confirm = func(caller context.Context) error {
		// Nobody can depose a sole voter, so its reads need not queue behind Raft's writes to disk.
		leads := len(s.cluster.Servers()) == 1 || checks.passes(caller, ctx.Done())
		if !leads || s.raft.State() != raft.Leader || s.raft.CurrentTerm() != number {
			return membership.ErrNotLeading
		}
		return nil
	}
	if s.config.DisconnectAfter > 0 {
		defer background(ctx, func(context.Context) { s.watchNodes(t) })()
	}
	defer t.inbox.close(0, nil, membership.ErrNotLeading)
	defer cancel()

	s.log.Debug("leading", "term", number, "index", s.store.View().Cluster().Index)
	s.gate.open(t)
	return s.loop(t)
}

// prepareState raises the format, records the key, begins a new cluster's lineage, and clears what a restore that was cut off has left.
func (s *Server) prepareState() error {
	view := s.store.View()
	draft, cluster := state.NewDraft(view), *view.Cluster()
	if cluster.Index > structs.FirstIndex && cluster.DataFormat() < fsm.FormatVersion {
		s.log.Info("raising the stored format; older servers will stop", "from", cluster.DataFormat(), "to", fsm.FormatVersion)
	}
	cluster.Raise(fsm.FormatVersion)
	cluster.KeyID = s.config.keys().Data.ID()
	if s.Blank() {
		cluster.Lineage = structs.Lineage(s.cluster.ClusterID())
	}
	if cluster != *view.Cluster() {
		draft.Put(&cluster)
	}
	for part := range state.All[*structs.BackupPart](view.Reader) {
		draft.Delete(part)
	}
	if plan := draft.Plan(); plan != nil {
		return s.commitPlan(plan)
	}
	return nil
}
