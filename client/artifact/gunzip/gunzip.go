// Package gunzip reads gzip streams as the tools that write them leave them. Start with NewReader.
package gunzip

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
)

// PeekBytes is how much of a stream HoldsTarball looks at, and so the least that its buffer must hold.
const PeekBytes = 128 << 10

// firstByte begins every member.
const firstByte = 0x1f

// errTrailing counts as a bad header, since only another member's header could have stood there.
var errTrailing = fmt.Errorf("%w: the compressed data is followed by bytes that are not padding", gzip.ErrHeader)

// NewReader unpacks all members of a gzip stream, and reads the stream to its end. Unlike compress/gzip, it allows zeros
// after the last member: bsdtar, which is the tar of macOS and the BSDs, fills its last block with them when it writes to a pipe.
func NewReader(packed io.Reader) (io.Reader, error) {
	r := &reader{packed: bufio.NewReader(packed)}
	return r, r.openMember()
}

type reader struct {
	packed *bufio.Reader
	member gzip.Reader
	// err is what ended the stream.
	err error
}

func (r *reader) Read(p []byte) (n int, _ error) {
	for n == 0 && r.err == nil && len(p) > 0 {
		n, r.err = r.member.Read(p)
		if r.err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken stream, not its end
			r.err = r.nextMember()
		}
	}
	return n, r.err
}

func (r *reader) openMember() error {
	err := r.member.Reset(r.packed)
	r.member.Multistream(false)
	return err
}

// nextMember returns io.EOF if only zeros are left. It refuses zeros before more data, as they may stand where a member was lost.
func (r *reader) nextMember() error {
	next, err := r.packed.Peek(1)
	if err != nil {
		return err
	}
	if next[0] == firstByte {
		return r.openMember()
	}
	for {
		b, err := r.packed.ReadByte()
		if err != nil {
			return err
		}
		if b != 0 {
			return errTrailing
		}
	}
}

// HoldsTarball reports whether a stream is a gzipped tarball, without consuming it. It fails only if the stream cannot be read.
func HoldsTarball(stream *bufio.Reader) (bool, error) {
	start, err := stream.Peek(PeekBytes)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		return false, err
	}
	tarball, err := gzip.NewReader(bytes.NewReader(start))
	if err == nil {
		_, err = tar.NewReader(tarball).Next()
	}
	return err == nil, nil
}
