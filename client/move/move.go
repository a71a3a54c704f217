// Package move hands a drained node's logs, artifacts and claims to another node. Start with Mover.
//
// The receiver pulls one stream through the servers (send.go, receive.go), writes it beside its own folders, syncs it, renames
// it into place and reports that. The servers then make it the holder, or give the move up, and tell both nodes which it was.
// Each node keeps a list of what it sent or took in (list.go), so the one that has to discard its copy removes just that.
// Any step may be repeated after a crash. tree.go has the stream's format, and folders.go the steps that need containers' IDs.
package move

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

// Config holds what a Mover depends on.
type Config struct {
	Node      structs.NodeID
	Dir       datadir.Slot
	Inventory *inventory.Inventory
	Servers   transport.Caller
	Logger    hclog.Logger
	// Durable is unset for a node whose folder is temporary, which never waits for the disk.
	Durable bool
	// MapsUsers reports whether the node's containers get their IDs from package userns. If not, no file may get a subordinate ID.
	MapsUsers func() bool
	// AwaitListed returns once the inventory has every allocation of the node.
	AwaitListed func(context.Context) error
}

// Mover is a node's part in moves, as the sender and as the receiver. It is safe for concurrent use.
type Mover struct {
	Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// job is the latest that was started, and stream is set if that sends.
	job    *job
	stream *stream
	// ended is the latest move that has ended. A late request must not begin it again.
	ended structs.Index
}

// job is a piece of work on the files. Each waits for the one before it, so only one at a time touches them.
type job struct {
	// move is set if the job sends or receives, and so may be cancelled.
	move   structs.Index
	cancel context.CancelFunc
	done   chan struct{}
}

// Start returns a Mover, which first removes what a crash has left of an incoming copy.
func Start(config Config) *Mover {
	m := &Mover{Config: config}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.start(0, func(context.Context) { m.clearIncoming() })
	return m
}

// Close stops all work. The servers order what is unfinished again.
func (m *Mover) Close() {
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.running.Wait()
}

// start runs work after the present job, which it cancels if that sends or receives. The caller holds mu.
func (m *Mover) start(move structs.Index, work func(context.Context)) {
	if m.ctx.Err() != nil {
		return
	}
	previous := m.job
	if previous != nil && previous.move != 0 {
		previous.cancel()
	}
	ctx, cancel := context.WithCancel(m.ctx)
	next := &job{move: move, cancel: cancel, done: make(chan struct{})}
	m.job, m.stream = next, nil
	m.running.Go(func() {
		defer close(next.done)
		defer cancel()
		if previous != nil {
			<-previous.done
		}
		work(ctx)
	})
}

// End stops the node's part in a move, discards its copy if it is told to, and then calls confirm.
// It confirms even if something could not be removed, as every clean-up does.
func (m *Mover) End(end *structs.MoveEnd, confirm func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ended = max(m.ended, end.ID)
	m.start(0, func(ctx context.Context) {
		var err error
		if end.Discard {
			err = panics.Catch(func() error { return m.discard(ctx, end.ID) })
		}
		if ctx.Err() != nil {
			return
		}
		if err := errors.Join(err, ignoreMissing(os.Remove(m.listPath(end.ID)))); err != nil {
			m.Logger.Warn("cannot remove all files of a move", "move", end.ID, "error", err)
		}
		confirm()
	})
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
