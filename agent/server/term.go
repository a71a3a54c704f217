package server

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/structs"
)

// retryPause is the wait before a leader whose loop has failed starts it again.
const retryPause = time.Second

var errNotLeading = structs.Errorf(structs.CodeUnavailable, "the server has stopped leading")

// term is one unbroken spell of serving as the leader.
type term struct {
	life  context.Context
	inbox *inbox
	// confirm returns nil if the server still led at some instant after the call.
	confirm func(context.Context) error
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

// background starts work, and returns a function that ends it and waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *Server) lead(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.serveTerm(ctx); err != nil && ctx.Err() == nil && s.fsm.Err() == nil {
			s.log.Warn("the leader's loop has stopped", "error", err)
		}
		pause(ctx, retryPause)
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
	if err := s.publishAddress(); err != nil {
		return err
	}

	checks := newSharedCheck(func() bool { return s.raft.VerifyLeader().Error() == nil })
	defer background(ctx, checks.run)()
	ctx, cancel := context.WithCancel(ctx)
	t := &term{life: ctx, inbox: newInbox()}
	t.confirm = func(caller context.Context) error {
		// Nobody can depose a sole voter, so its reads need not queue behind Raft's writes to disk.
		leads := len(s.members()) == 1 || checks.passes(caller, ctx.Done())
		if !leads || s.raft.State() != raft.Leader || s.raft.CurrentTerm() != number {
			return errNotLeading
		}
		return nil
	}
	defer t.inbox.close(0, nil, errNotLeading)
	defer cancel()

	s.log.Debug("leading", "term", number, "index", s.store.View().Cluster().Index)
	s.gate.open(t)
	return s.loop(t)
}
