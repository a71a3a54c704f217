package move

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"sync"

	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// stream is the sender's end. A job writes to it, a chunk ahead of the receiver.
type stream struct {
	id     uint64
	chunks chan *msg.MoveReply
	// err is why the chunks ended before the last. It is nil if the job was cancelled.
	err error

	mu sync.Mutex
	// last is the latest chunk that was asked for. It is kept in case its reply is lost, and ends at offset.
	last   *msg.MoveReply
	offset int64
}

// Send answers the servers' request for a chunk of the node's files.
func (m *Mover) Send(ctx context.Context, request *msg.MoveRequest) (*msg.MoveReply, error) {
	s, err := m.streamFor(request)
	if err != nil || s == nil {
		return &msg.MoveReply{Lost: true}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil && request.Offset == s.offset-int64(len(s.last.Data)) {
		return s.last, nil
	}
	if request.Offset != s.offset {
		return &msg.MoveReply{Lost: true}, nil
	}
	select {
	case chunk, open := <-s.chunks:
		if !open {
			return &msg.MoveReply{Lost: true}, s.err
		}
		s.last, s.offset = chunk, s.offset+int64(len(chunk.Data))
		return chunk, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// streamFor returns the stream that a request reads, and starts it for a first chunk. It returns nil if that stream is gone.
func (m *Mover) streamFor(request *msg.MoveRequest) (*stream, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case request.ID <= m.ended:
		return nil, msg.Errorf(msg.CodeConflict, "move %d has ended", request.ID)
	case m.stream != nil && m.stream.id == request.Stream:
		return m.stream, nil
	case request.Offset != 0 || m.ctx.Err() != nil:
		return nil, nil
	}
	s := &stream{id: request.Stream, chunks: make(chan *msg.MoveReply, 1)}
	m.start(request.ID, func(ctx context.Context) {
		defer close(s.chunks)
		if err := m.writeStream(ctx, request, &chunker{ctx: ctx, chunks: s.chunks}); err != nil && ctx.Err() == nil {
			s.err = msg.Errorf(msg.CodeInternal, "the drained node cannot send %v", err)
		}
	})
	m.stream = s
	return s, nil
}

func (m *Mover) writeStream(ctx context.Context, request *msg.MoveRequest, out *chunker) (err error) {
	defer panics.Recover(&err)
	if err := m.makeList(ctx, request.ID, request.UpTo); err != nil {
		return fmt.Errorf("the list of its files: %w", err)
	}
	if err := m.runStep(ctx, sendStep, request.ID, request.Skip, nil, out); err != nil {
		return err
	}
	w := newTreeWriter(out)
	if err := m.writeItems(w, request.ID, request.Skip, false); err != nil {
		return err
	}
	return cmp.Or(writeFrame(w, &head{}), out.flush(false))
}

// writeItems writes either the claims of a move's list or its other items, but none of the list's first skip.
func (m *Mover) writeItems(w *treeWriter, id structs.Index, skip int, claims bool) error {
	return m.readList(id, func(i item) error {
		skip--
		if skip >= 0 || (i.Area == areaClaims) != claims {
			return nil
		}
		if err := m.writeItem(w, i); err != nil {
			return fmt.Errorf("%s: %w", i, err)
		}
		return nil
	})
}

func (m *Mover) writeItem(w *treeWriter, i item) error {
	if i.Area != areaRecords {
		return w.writeItem(i, m.path(i))
	}
	record, err := m.Inventory.Get(i.allocation())
	if err != nil {
		return err
	}
	return writeFrame(w, &head{Area: i.Area, Name: i.Name, Record: cmp.Or(record, &inventory.Entry{ID: i.allocation()})})
}

// makeList lists all that the node has of the allocations up to one, unless an earlier stream of the move has done that.
func (m *Mover) makeList(ctx context.Context, id structs.Index, upTo structs.AllocationID) error {
	if _, err := os.Lstat(m.listPath(id)); err == nil {
		return nil
	}
	if err := cmp.Or(m.AwaitListed(ctx), os.MkdirAll(m.Dir.Moves(), 0o700)); err != nil {
		return err
	}
	draft, err := os.Create(m.draftPath())
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	list := bufio.NewWriter(draft)
	if err := cmp.Or(m.listFolders(ctx, list, upTo), m.listRecords(list, upTo), list.Flush(), draft.Sync()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), m.listPath(id)); err != nil {
		return err
	}
	return cmp.Or(disk.Sync(m.Dir.Moves()), disk.Sync(m.Dir.Root))
}

func (m *Mover) listFolders(ctx context.Context, list *bufio.Writer, upTo structs.AllocationID) error {
	for _, a := range folderAreas {
		err := eachName(m.folder(a), func(name string) error {
			i := item{a, name}
			if id := i.allocation(); id == 0 || id > upTo {
				return nil
			}
			addToList(list, i)
			if a != areaLogs && a != areaHeld {
				return ctx.Err()
			}
			// The receiver's budget must count even a folder that this node has no record of.
			record, err := m.Inventory.Get(i.allocation())
			if record == nil {
				addToList(list, item{areaRecords, name})
			}
			return cmp.Or(err, ctx.Err())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// listRecords comes after the folders, so that a record tells of any eviction that cut its folder short.
func (m *Mover) listRecords(list *bufio.Writer, upTo structs.AllocationID) error {
	for after := structs.AllocationID(0); ; {
		records, err := m.Inventory.After(after, batchItems)
		if err != nil || len(records) == 0 {
			return err
		}
		for _, record := range records {
			if record.ID <= upTo {
				addToList(list, item{areaRecords, record.ID.String()})
			}
			after = record.ID
		}
	}
}

// chunker cuts what is written to it into chunks.
type chunker struct {
	ctx    context.Context
	chunks chan<- *msg.MoveReply
	data   []byte
}

func (c *chunker) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(c.data) == msg.MoveChunkBytes {
			if err := c.flush(true); err != nil {
				return 0, err
			}
			c.data = make([]byte, 0, msg.MoveChunkBytes)
		}
		n := min(len(rest), msg.MoveChunkBytes-len(c.data))
		c.data, rest = append(c.data, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (c *chunker) flush(more bool) error {
	select {
	case c.chunks <- &msg.MoveReply{Data: c.data, Checksum: crc32.Checksum(c.data, castagnoli), More: more}:
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}
