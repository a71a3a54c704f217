package server

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/rpc"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// A restore has two halves. The caller's goroutine verifies the backup while it copies it to a spool, and the cluster works on.
// The leader's loop then reads the spool, rebases its rows, commits the result in parts, and commits the order to load those.

const (
	// backupPartBytes is less than a plan may hold, because Raft's cache and batches are bounded in entries, and a restore fills them.
	backupPartBytes = 128 << 10
	// droppedParts is how many parts one plan deletes. Its draft holds them in memory.
	droppedParts = 64
	// restoreRoom is the disk space that a restore takes beyond its spool, in multiples of the backup's size:
	// one for the parts, and three for the new state, which is compressed less.
	restoreRoom = 4
)

// restoreRequest is a verified backup that waits for the leader's loop, which sets index and calls finish.
type restoreRequest struct {
	spool *spool
	// cluster is the backup's row of that table.
	cluster *structs.Cluster
	request structs.Request

	done  chan struct{}
	index structs.Index
	err   error
}

func (r *restoreRequest) finish(err error) {
	r.spool.discard()
	r.err = err
	close(r.done)
}

// Digest implements rpc.Backups.
func (*Server) Digest(view *state.View) (string, error) { return fsm.Digest(view) }

// Backup implements rpc.Backups.
func (s *Server) Backup(to io.Writer, view *state.View) error {
	return fsm.WriteBackup(to, view.Cluster().DataFormat(), view.Rows(), s.config.keys().Data)
}

// Restore implements rpc.Backups.
func (s *Server) Restore(ctx context.Context, requestID string, backup io.Reader) (structs.Index, error) {
	l, err := s.serving()
	if err != nil {
		return 0, err
	}
	r := &restoreRequest{request: structs.Request{Namespace: structs.AllNamespaces, ID: requestID}, cluster: &structs.Cluster{Index: structs.FirstIndex}, done: make(chan struct{})}
	if r.spool, err = newSpool(s.config.DataDir); err != nil {
		return 0, spoolRefusal(err)
	}
	err = r.receive(&uploadReader{from: backup, leadership: l.ctx, checkRoom: func() error { return s.checkRoom(r) }}, s.config.keys().Data)
	if err == nil {
		err = s.checkRoom(r)
	}
	if err == nil {
		err = l.offer(ctx, r)
	}
	if err != nil {
		r.spool.discard()
		return 0, err
	}
	select {
	case <-r.done:
		return r.index, r.err
	case <-ctx.Done():
		return 0, msg.OutcomeUnknown(context.Cause(ctx))
	}
}

// checkRoom refuses a restore that is not likely to fit. Once the order to load it is committed, a server without room can only stop.
func (s *Server) checkRoom(r *restoreRequest) error {
	if s.config.DataDir == "" || s.store.View().Request(r.request.Namespace, r.request.ID) != nil {
		return nil // A repeat takes no room.
	}
	needed := restoreRoom * r.spool.size
	if space, err := disk.SpaceOf(s.config.DataDir); err == nil && space.Free < needed {
		return msg.Errorf(msg.CodeUnavailable, "the leader's disk has %d bytes free and the restore needs at least %d, so nothing was changed", space.Free, needed)
	}
	return nil
}

// offer hands a restore to the loop. If it succeeds, the loop finishes the restore even if its caller goes away.
func (l *leadership) offer(ctx context.Context, r *restoreRequest) error {
	select {
	case l.restores <- r:
		return nil
	case <-l.ctx.Done():
		return membership.ErrNotLeading
	case <-ctx.Done():
		return ctx.Err()
	}
}

// receive copies a backup to the spool, and verifies all of it.
func (r *restoreRequest) receive(upload *uploadReader, keys encryption.Keyring) error {
	unusable := fsm.ReadBackup(io.TeeReader(upload, r.spool), keys, func(row structs.Row) bool {
		if cluster, ok := row.(*structs.Cluster); ok {
			r.cluster = cluster
		}
		return true
	})
	// To the reader of the backup, the first two failures look like damage.
	if err := cmp.Or(upload.err, spoolRefusal(r.spool.finish())); err != nil {
		return err
	}
	if unusable != nil {
		remedy := "try another copy or an earlier backup"
		if errors.Is(unusable, encryption.ErrNoKey) {
			remedy = keyRemedy
		}
		return msg.Errorf(msg.CodeInvalid, "the backup cannot be used, and nothing was changed: %v; %s", unusable, remedy)
	}
	backup, err := r.spool.open()
	if err == nil {
		r.request.Digest, err = rpc.RestoreDigest(backup, r.spool.size)
	}
	return spoolRefusal(err)
}

// spoolRefusal turns a failure of the spool into the error that the caller gets. It leaves nil as it is.
func spoolRefusal(err error) error {
	if err == nil {
		return nil
	}
	return msg.Errorf(msg.CodeUnavailable, "the leader cannot keep the backup on its disk, and nothing was changed: %v", raftstore.WrapFullDisk(err))
}

// uploadReader reads a backup for as long as the leadership lasts and the disk has room, and keeps its first failure.
type uploadReader struct {
	from       io.Reader
	leadership context.Context
	// checkRoom is called for each part, so that an upload which cannot fit ends long before it fills the disk.
	checkRoom func() error
	unchecked int
	err       error
}

func (u *uploadReader) Read(p []byte) (int, error) {
	if u.err == nil && u.leadership.Err() != nil {
		u.err = membership.ErrNotLeading
	}
	if u.err == nil && u.unchecked >= limits.StreamPartBytes {
		u.err, u.unchecked = u.checkRoom(), 0
	}
	if u.err != nil {
		return 0, u.err
	}
	n, err := u.from.Read(p)
	u.unchecked += n
	if !errors.Is(err, io.EOF) {
		u.err = err
	}
	return n, err
}

// applyRestore runs in the leader's loop. It returns an error only if the leadership cannot go on.
// The next leadership then deletes the parts that were committed.
func (s *Server) applyRestore(l *leadership, r *restoreRequest) error {
	if earlier := s.store.View().Repeated(r.request.Namespace, r.request.ID, r.request.Digest); earlier != nil {
		if earlier.Err != nil {
			r.finish(earlier.Err)
		} else {
			r.index = earlier.Index
			r.finish(nil)
		}
		return nil
	}
	s.log.Info("restoring a backup; writes wait until that is done", "bytes", r.spool.size)
	err := s.commitParts(l, r)
	if err == nil {
		err = s.commitPlan(&structs.Plan{Follows: s.store.View().Cluster().Index, Restores: true})
	} else if !errors.As(err, new(reserveError)) {
		err = msg.Elsewheref("the restore was cut off, and nothing was changed: %v", err)
	}
	if err == nil {
		s.log.Warn("restored a backup; scheduling is paused until `weir operator scheduler resume`", "index", r.index)
	} else if full, ok := errors.AsType[reserveError](err); ok {
		err = full.refusal()
	}
	r.finish(err)
	return err
}

// commitParts rebases the backup so that it can replace the present state, and sends it through the log.
func (s *Server) commitParts(l *leadership, r *restoreRequest) (err error) {
	defer state.CatchDiskError(&err)
	// A part that a longer backup has left would be read as the end of this one.
	if err := s.dropParts(l); err != nil {
		return err
	}
	backup, err := r.spool.open()
	if err != nil {
		return err
	}
	var readErr error
	rows := func(yield func(structs.Row) bool) { readErr = fsm.ReadBackup(backup, s.config.keys().Data, yield) }
	rebase := state.NewRebase(r.cluster, s.store.View(), r.request, structs.TimeOf(time.Now()))
	r.index = rebase.Cluster.Index
	parts := bufio.NewWriterSize(&partCommitter{server: s, leadership: l.ctx}, backupPartBytes)
	// It needs no key, since the entries that carry it are encrypted.
	err = fsm.WriteBackup(parts, rebase.Cluster.DataFormat(), rebase.Rows(rows), nil)
	if err := cmp.Or(err, readErr); err != nil {
		return err
	}
	return parts.Flush()
}

// partCommitter commits what is written to it as the parts of a backup.
type partCommitter struct {
	server     *Server
	leadership context.Context
	seq        uint64
}

func (c *partCommitter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, backupPartBytes) {
		if c.leadership.Err() != nil {
			return 0, membership.ErrNotLeading
		}
		c.seq++
		draft := state.NewDraft(c.server.store.View())
		draft.Put(&structs.BackupPart{Seq: c.seq, Data: slices.Clone(part)})
		if err := c.server.commitPlan(draft.Plan()); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// dropParts deletes the parts of a restore that was abandoned, if there may be any.
func (s *Server) dropParts(l *leadership) error {
	for !l.partsDropped {
		if l.ctx.Err() != nil {
			return membership.ErrNotLeading
		}
		view := s.store.View()
		draft := state.NewDraft(view)
		for part := range state.All[*structs.BackupPart](view.Reader) {
			draft.Delete(part)
			if rows, _ := draft.Size(); rows == droppedParts {
				break
			}
		}
		if plan := draft.Plan(); plan == nil {
			l.partsDropped = true
		} else if err := s.commitPlan(plan); err != nil {
			return err
		}
	}
	return nil
}
