package move

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// callTimeout is how long a call may take before it is made again, after retryPause.
	callTimeout = time.Minute
	retryPause  = 250 * time.Millisecond
	// progressInterval spaces out the reports of progress, each of which is a write to Raft.
	progressInterval = 5 * time.Second
	// A copy leaves the node's own tasks a reserveShare-th of the disk, or maxReserveBytes if that is less.
	reserveShare    = 100
	maxReserveBytes = 256 << 20
)

var errStreamLost = errors.New("the sender no longer has the stream")

// Receive fetches a drained node's files in the background, and reports how that went. The same order may be given again.
func (m *Mover) Receive(order *msg.MoveOrder) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.job.move == order.ID && !chans.IsClosed(m.job.done) {
		return
	}
	m.start(order.ID, func(ctx context.Context) {
		began := time.Now()
		f := &fetch{Mover: m, report: msg.MovedEvent{Node: m.Node, ID: order.ID}, reportedAt: began}
		err := f.run(ctx, order)
		m.clearIncoming()
		switch {
		case ctx.Err() != nil || msg.CodeOf(err) == msg.CodeForbidden:
			return // The move has ended, or the agent is stopping.
		case disk.IsFull(err):
			f.report.Failure = "its disk is full"
		case err != nil:
			f.report.Failure = err.Error()
		default:
			f.report.Done = true
			m.Logger.Info("took in a drained node's files", "from", order.From, "bytes", f.report.Bytes, "took", time.Since(began).Round(time.Millisecond))
		}
		if err != nil {
			m.Logger.Warn("cannot take in a drained node's files", "from", order.From, "error", err)
		}
		// Any lasting refusal is met again when the node next registers, and is given the order again.
		_, _ = persist(ctx, transport.NodeMoved, m.Servers, &f.report)
	})
}

// fetch is the receiver's end of one move.
type fetch struct {
	*Mover
	report     msg.MovedEvent
	reportedAt time.Time
}

// run reads one stream after another, each from the first item that is not whole, and then puts the items in place.
func (f *fetch) run(ctx context.Context, order *msg.MoveOrder) (err error) {
	defer panics.Recover(&err)
	in, err := f.openIncoming(order)
	if err != nil {
		return err
	}
	defer in.close()
	for err = f.readStream(ctx, in); errors.Is(err, errStreamLost); err = f.readStream(ctx, in) {
		_ = pause.For(ctx, retryPause) // The next call notices if ctx has ended.
	}
	if err != nil {
		return err
	}
	usage, err := f.Inventory.Usage()
	if err != nil {
		return err
	}
	if err := in.checkBudget(usage); err != nil {
		return err
	}
	f.report.Kept, f.report.Shortfall = in.kept, usage.Shortfall(in.budgeted)
	return in.install(ctx)
}

func (f *fetch) readStream(ctx context.Context, in *incoming) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, toStream := io.Pipe()
	defer stream.Close()
	heads, toHeads := io.Pipe()
	defer heads.Close()
	request := msg.MoveRequest{Node: f.Node, ID: f.report.ID, Stream: rand.Uint64(), Skip: in.items}
	running.Go(func() { toStream.CloseWithError(f.pull(ctx, request, toStream)) })
	running.Go(func() {
		// The buffer takes a whole chunk, so the next is fetched while that one is written.
		toHeads.CloseWithError(f.runStep(ctx, stageStep, request.ID, 0, bufio.NewReaderSize(stream, msg.MoveChunkBytes), toHeads))
	})
	return in.read(newTreeReader(bufio.NewReader(heads)))
}

// pull writes the chunks of one stream.
func (f *fetch) pull(ctx context.Context, request msg.MoveRequest, w io.Writer) (err error) {
	defer panics.Recover(&err)
	for {
		chunk, err := persist(ctx, transport.NodeMove, f.Servers, new(request))
		switch {
		case err != nil:
			return err
		case chunk.Lost:
			return errStreamLost
		case crc32.Checksum(chunk.Data, castagnoli) != chunk.Checksum:
			return fmt.Errorf("the chunk at byte %d was damaged on the way", request.Offset)
		case f.lacksRoom(len(chunk.Data)):
			return syscall.ENOSPC
		}
		request.Offset += int64(len(chunk.Data))
		f.report.Bytes += int64(len(chunk.Data))
		if _, err := w.Write(chunk.Data); err != nil || !chunk.More {
			return err
		}
		if time.Since(f.reportedAt) > progressInterval {
			_, _ = persist(ctx, transport.NodeMoved, f.Servers, new(f.report)) // The next chunk meets any failure again.
			f.reportedAt = time.Now()
		}
	}
}

// lacksRoom reports whether so many more bytes would eat into the reserve. A disk that does not tell has room until a write fails.
func (f *fetch) lacksRoom(bytes int) bool {
	space, err := disk.SpaceOf(f.Dir.Root)
	return err == nil && space.Size > 0 && space.Free-int64(bytes) < min(space.Size/reserveShare, maxReserveBytes)
}

// persist repeats a call for as long as the servers or the other node are away. The servers end a move that has no hope.
func persist[Request, Reply any](ctx context.Context, method transport.Method[Request, Reply], servers transport.Caller, request *Request) (*Reply, error) {
	for {
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		reply, err := method.Call(bounded, servers, request)
		timedOut := bounded.Err() != nil
		cancel()
		if err == nil || (!timedOut && !msg.CodeOf(err).Transient()) {
			return reply, err
		}
		if err := pause.For(ctx, retryPause); err != nil {
			return nil, err
		}
	}
}
