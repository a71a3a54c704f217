package fsm

import (
	"bufio"
	"errors"
	"io"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Raft's snapshots leave out the rows on disk, and come with a checkpoint of those instead. So neither taking one nor
// starting from one costs more as history grows. Such a snapshot is partialMagic and then an ordinary one of the rows in memory.
const partialMagic = "WEIRPART"

// firstPartialFormat is the first format whose servers can take such a snapshot.
const firstPartialFormat = 2

// TransferMagic begins such a snapshot and its checkpoint on their way to another server. It starts as a snapshot of format 2 does,
// so that a server of format 1 tells its operator to upgrade it. No snapshot goes on in this way.
const TransferMagic = magic + "\x02WEIRTAR"

// CheckpointSink is a sink that can keep a checkpoint with its snapshot.
type CheckpointSink interface {
	raft.SnapshotSink
	// Attach moves a checkpoint's folder into the snapshot.
	Attach(checkpoint string) error
}

// CheckpointSource is a stored snapshot that has a checkpoint. Reading it yields both, for sending to another server.
type CheckpointSource interface {
	io.ReadCloser
	// Parts returns what the FSM wrote, and the checkpoint's folder.
	Parts() (io.Reader, string)
}

// Snapshot only captures the state, since entries wait while it runs.
func (f *FSM) Snapshot() (raft.FSMSnapshot, error) {
	if err := f.Err(); err != nil {
		return nil, err
	}
	p := &pendingSnapshot{fsm: f, view: f.store.View(), logBytes: f.logBytes.Load()}
	if p.view.Cluster().DataFormat() < firstPartialFormat {
		return p, nil
	}
	var err error
	p.view, p.checkpoint, err = f.store.Checkpoint()
	return p, err
}

// Restore replaces the state by a snapshot's, or leaves it as it is.
func (f *FSM) Restore(from io.ReadCloser) error {
	defer from.Close()
	if wrapper, ok := from.(raft.ReadCloserWrapper); ok {
		from = wrapper.WrappedReadCloser()
	}
	content, checkpoint := io.Reader(from), ""
	if source, ok := from.(CheckpointSource); ok {
		content, checkpoint = source.Parts()
	}
	in := bufio.NewReader(content)
	if head, _ := in.Peek(len(partialMagic)); string(head) == partialMagic {
		if checkpoint == "" {
			return corrupt("its history is missing")
		}
		_, _ = in.Discard(len(partialMagic)) // Peek has read them.
	}
	size, err := f.load(in, checkpoint)
	if errors.Is(err, state.ErrWrongCheckpoint) {
		return corrupt("%v", err)
	} else if err != nil {
		return err
	}
	f.savedBytes.Store(f.logBytes.Load())
	f.snapshotBytes.Store(size)
	return nil
}

// load replaces the state by a snapshot's, and forgets the changes. It holds their lock so that readers see both or neither.
func (f *FSM) load(snapshot io.Reader, checkpoint string) (size int64, err error) {
	f.changes.mu.Lock()
	defer f.changes.mu.Unlock()
	err = f.store.RestoreCheckpoint(checkpoint, func(put func(structs.Row)) (err error) {
		size, err = readSnapshot(snapshot, f.keys, put)
		return err
	})
	if err == nil {
		f.changes.reset(f.store.View().Cluster().Index)
	}
	return size, err
}

// pendingSnapshot is a state that Raft has yet to write. If it has a checkpoint, view has only the other rows.
type pendingSnapshot struct {
	fsm        *FSM
	view       *state.View
	checkpoint string
	logBytes   int64
}

func (p *pendingSnapshot) Persist(sink raft.SnapshotSink) error {
	size, err := p.write(sink)
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := sink.Close(); err != nil {
		return err
	}
	p.fsm.savedBytes.Store(p.logBytes)
	p.fsm.snapshotBytes.Store(size)
	return nil
}

func (p *pendingSnapshot) write(sink raft.SnapshotSink) (size int64, err error) {
	defer state.CatchDiskError(&err)
	if p.checkpoint != "" {
		if err := sink.(CheckpointSink).Attach(p.checkpoint); err != nil {
			return 0, err
		}
		if _, err := io.WriteString(sink, partialMagic); err != nil {
			return 0, err
		}
	}
	_, size, err = writeSnapshot(sink, p.view, p.fsm.keys)
	return size, err
}

func (*pendingSnapshot) Release() {}
