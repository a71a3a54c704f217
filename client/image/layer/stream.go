package layer

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/panics"
)

const (
	chunkBytes  = 256 << 10
	chunksAhead = 8
	// maxWindow bounds the memory that a zstd stream may ask for, as the zstd command does.
	maxWindow = 128 << 20
)

// Decompress tells a stream's compression from its first bytes, since media types are often wrong about it.
func Decompress(packed io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(packed, 64<<10)
	start, err := buffered.Peek(10)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	has := func(offset int, magic string) bool {
		return bytes.HasPrefix(start[min(offset, len(start)):], []byte(magic))
	}
	switch {
	case has(0, "\x1f\x8b\x08"):
		return gzip.NewReader(buffered)
	case has(0, "\x28\xb5\x2f\xfd") || has(1, "\x2a\x4d\x18"): // The second is a frame to skip.
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case has(0, "BZh") && has(4, "1AY&SY"):
		return io.NopCloser(bzip2.NewReader(buffered)), nil
	case has(0, "\xfd7zXZ\x00"):
		return nil, errors.New("it is compressed with xz, and only gzip, zstd and bzip2 are supported")
	}
	return io.NopCloser(buffered), nil
}

// ahead reads a stream in a goroutine of its own, some chunks ahead of its reader.
type ahead struct {
	ctx         context.Context
	cancel      context.CancelFunc
	full, spare chan []byte
	chunk, rest []byte
	err         error // set before full is closed
}

func readAhead(ctx context.Context, from io.Reader) *ahead {
	a := &ahead{full: make(chan []byte, chunksAhead), spare: make(chan []byte, chunksAhead+2)}
	a.ctx, a.cancel = context.WithCancel(ctx)
	go func() {
		defer close(a.full)
		a.err = panics.Catch(func() error { return a.fill(from) })
	}()
	return a
}

func (a *ahead) fill(from io.Reader) (err error) {
	for err == nil {
		chunk, found := chans.Take(a.spare)
		if !found {
			chunk = make([]byte, chunkBytes)
		}
		size := 0
		for size < chunkBytes/2 && err == nil {
			var n int
			n, err = from.Read(chunk[size:chunkBytes])
			size += n
		}
		select {
		case a.full <- chunk[:size]:
		case <-a.ctx.Done():
			return context.Cause(a.ctx)
		}
	}
	return err
}

func (a *ahead) Read(p []byte) (int, error) {
	for len(a.rest) == 0 {
		if a.chunk != nil {
			chans.Offer(a.spare, a.chunk)
		}
		var open bool
		a.chunk, open = <-a.full
		if !open {
			return 0, a.err
		}
		a.rest = a.chunk
	}
	n := copy(p, a.rest)
	a.rest = a.rest[n:]
	return n, nil
}

// Close makes the goroutine end after its present read.
func (a *ahead) Close() { a.cancel() }

// Wait also waits for that, so that the stream is free for another reader.
func (a *ahead) Wait() {
	a.cancel()
	for range a.full {
	}
}
