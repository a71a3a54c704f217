package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// restoreRequest is a backup that waits for the leader's loop, which sets index and err and then closes done.
type restoreRequest struct {
	backup  *state.View
	request structs.Request

	done  chan struct{}
	index structs.Index
	err   error
}

// Digest implements rpc.Backups.
func (*Server) Digest(view *state.View) (string, error) { return fsm.Digest(view) }

// Backup implements rpc.Backups.
func (s *Server) Backup(view *state.View) ([]byte, error) {
	return fsm.Backup(view, s.config.keys().Data)
}

// Restore implements rpc.Backups.
func (s *Server) Restore(ctx context.Context, request structs.Request, data []byte) (structs.Index, error) {
	l, err := s.serving()
	if err != nil {
		return 0, err
	}
	backup, err := fsm.OpenBackup(data, s.config.keys().Data)
	if err != nil {
		remedy := "try another copy or an earlier backup"
		if errors.Is(err, encryption.ErrNoKey) {
			remedy = keyRemedy
		}
		return 0, msg.Errorf(msg.CodeInvalid, "the backup cannot be used, and nothing was changed: %v; %s", err, remedy)
	}
	r := &restoreRequest{backup: backup.View(), request: request, done: make(chan struct{})}
	select {
	case l.restores <- r:
	case <-l.ctx.Done():
		return 0, membership.ErrNotLeading
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	select {
	case <-r.done:
		return r.index, r.err
	case <-ctx.Done():
		return 0, msg.OutcomeUnknown(context.Cause(ctx))
	}
}

// applyRestore runs in the leader's loop. It returns an error only if the leadership cannot go on.
func (s *Server) applyRestore(r *restoreRequest) error {
	defer close(r.done)
	view := s.store.View()
	if earlier := view.Repeated(r.request.ID, r.request.Digest); earlier != nil {
		r.index = earlier.Index
		if earlier.Err != nil {
			r.err = earlier.Err
		}
		return nil
	}
	var data []byte
	data, r.err = r.rebase(view, s.clock.read(time.Now()))
	if r.err != nil {
		return nil
	}
	r.err = s.replaceState(data)
	if r.err == nil {
		s.log.Warn("restored a backup; scheduling is paused until `weir operator scheduler resume`", "index", r.index)
	} else if full, ok := errors.AsType[reserveError](r.err); ok {
		r.err = full.refusal()
	}
	return r.err
}

// rebase adapts the backup so that it can replace the present state, records the request in it, and encodes it again.
func (r *restoreRequest) rebase(present *state.View, now structs.Time) ([]byte, error) {
	rebased, err := state.Rebase(r.backup, present, now)
	if err != nil {
		return nil, err
	}
	if draft := state.NewDraft(rebased.View()); r.request.ID != "" {
		r.request.Receipt.Index = draft.Index()
		draft.Remember(r.request, now)
		if err := rebased.Apply(draft.Plan()); err != nil {
			return nil, err
		}
	}
	r.index = rebased.View().Cluster().Index
	// It needs no key, since the entries that carry it are encrypted.
	return fsm.Backup(rebased.View(), nil)
}

// replaceState sends a backup through the log in parts of an ordinary plan's size, and then the order to load it.
func (s *Server) replaceState(backup []byte) error {
	seq := uint64(0)
	for data := range slices.Chunk(backup, limits.PlanBytes) {
		seq++
		draft := state.NewDraft(s.store.View())
		draft.Put(&structs.BackupPart{Seq: seq, Data: data})
		if err := s.commitPlan(draft.Plan()); errors.As(err, new(reserveError)) {
			return err
		} else if err != nil {
			return msg.Elsewheref("the restore was cut off, and nothing was changed: %v", err)
		}
	}
	return s.commitPlan(&structs.Plan{Follows: s.store.View().Cluster().Index, Restores: true})
}
