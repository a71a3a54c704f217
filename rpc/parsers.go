package rpc

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/spec/manifest"
)

// smallFileBytes is the size up to which a file counts as small.
const smallFileBytes = 256 << 10

// parserSlots bounds how many files are parsed at once, which leaves processors for the leader's loop.
// Large files go one at a time, and small ones do not wait for them. Nobody waits for memory while holding a slot.
type parserSlots struct{ small, large *semaphore.Weighted }

func newParserSlots() parserSlots {
	return parserSlots{small: semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0)))), large: semaphore.NewWeighted(1)}
}

// acquire waits for a slot for a file of some size. Call release only if there is no error.
func (p parserSlots) acquire(ctx context.Context, fileBytes int) (release func(), err error) {
	slots := p.small
	if fileBytes > smallFileBytes {
		slots = p.large
	}
	return func() { slots.Release(1) }, slots.Acquire(ctx, 1)
}

// These estimate the memory for parsing, validating and compiling a file. A value that an alias repeats is parsed only once, and so takes less.
const bytesPerByte, bytesPerValue, bytesPerExpandedValue = 16, 512, 128

// parseRoom is the memory and the slot with which one file is parsed.
type parseRoom struct {
	ctx   context.Context
	bytes int
	leave func()
	// refusal is why the file could not be given more memory.
	refusal error
}

// enter waits for the room to parse a file. Unless it fails, the caller must leave that. The memory stays with the request.
func (p parserSlots) enter(ctx context.Context, data []byte) (*parseRoom, error) {
	room := &parseRoom{ctx: ctx}
	size := manifest.Estimate(data)
	if err := room.need(bytesPerByte*size.Bytes + bytesPerValue*size.Values); err != nil {
		return nil, err
	}
	release, err := p.acquire(ctx, len(data))
	room.leave = sync.OnceFunc(release)
	return room, err
}

func (r *parseRoom) need(bytes int) error {
	r.bytes = bytes
	account := memory.Of(r.ctx)
	if err := account.CheckPossible("parsing the file", r.bytes); err != nil {
		return err
	}
	return account.Need(r.ctx, r.bytes)
}

// expand is manifest.Options.Expand. A file that its aliases make much larger gives up its slot, and waits for more memory.
func (r *parseRoom) expand(size manifest.Size) error {
	if bytes := bytesPerByte*size.Bytes + bytesPerExpandedValue*size.Values; bytes > max(2*r.bytes, memory.FreeBytes) {
		r.leave()
		r.refusal = r.need(bytes)
	}
	return r.refusal
}
