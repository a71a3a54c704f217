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

// parseBytes estimates the memory for parsing, validating and compiling a file.
func parseBytes(size manifest.Size) int {
	const perValue, perByte = 512, 16
	return perValue*size.Values + perByte*size.Bytes
}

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
	if err := room.need(manifest.Estimate(data)); err != nil {
		return nil, err
	}
	release, err := p.acquire(ctx, len(data))
	room.leave = sync.OnceFunc(release)
	return room, err
}

func (r *parseRoom) need(size manifest.Size) error {
	r.bytes = parseBytes(size)
	account := memory.Of(r.ctx)
	if err := account.CheckPossible("parsing the file", r.bytes); err != nil {
		return err
	}
	return account.Need(r.ctx, r.bytes)
}

// expand is manifest.Options.Expand. A file that its aliases make much larger gives up its slot, and waits for more memory.
func (r *parseRoom) expand(size manifest.Size) error {
	if parseBytes(size) > max(2*r.bytes, memory.FreeBytes) {
		r.leave()
		r.refusal = r.need(size)
	}
	return r.refusal
}
