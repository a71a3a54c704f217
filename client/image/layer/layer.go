// Package layer turns an image's layer into a folder that overlayfs can stack. Start with Unpack.
//
// Unpack needs no other layer, so an image's layers are unpacked side by side. What depends on the layers below,
// such as whiteouts and the modes of folders that the tarball leaves out, waits for Layer.Stack.
package layer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/moby/go-archive"
	"github.com/moby/sys/user"
	"github.com/opencontainers/go-digest"

	"github.com/weirflow/weir/client/image/manifest"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs/limits"
)

// Tally counts what the layers of one image take, which is bounded.
type Tally struct{ bytes, files, nameBytes atomic.Int64 }

func (t *Tally) add(bytes, files, nameBytes int64) error {
	// The sum may overflow.
	return cmp.Or(
		limits.ImageBytes.Check("the unpacked image", int(max(bytes, t.bytes.Add(bytes)))),
		limits.ImageFiles.Check("the number of the image's files", int(t.files.Add(files))),
		limits.ImageNameBytes.Check("the size of the image's names and attributes", int(t.nameBytes.Add(nameBytes))))
}

// Layer is a layer that has been unpacked and verified, but not yet stacked.
type Layer struct {
	// Size is about how much of the disk it takes.
	Size int64
	dir  string
	ids  user.IdentityMapping
	// listed has the folders that hold entries, and says whether each has an entry of its own.
	listed map[string]bool
	// removed are the paths of whiteouts, and emptied those of opaque folders.
	removed, emptied []string
	// borrowed maps the path of a hard link to its target in a lower layer.
	borrowed map[string]string
}

// Unpack makes the folder dir from a blob, and verifies both of the layer's digests. ids maps the container's IDs to this process's.
func Unpack(ctx context.Context, dir string, blob io.Reader, want manifest.Layer, ids user.IdentityMapping, tally *Tally) (*Layer, error) {
	l := &Layer{dir: dir, ids: ids, listed: map[string]bool{}, borrowed: map[string]string{}}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	if err := l.inherit(dir, ""); err != nil {
		return nil, err
	}
	// Downloading, decompressing and writing each have a goroutine.
	packed := readAhead(ctx, &verified{Reader: io.LimitReader(blob, want.Size), what: "digest", want: want.Digest, sum: want.Digest.Algorithm().Digester()})
	defer packed.Close()
	err := l.extract(ctx, packed, want.DiffID, tally)
	var exceeded *limits.ExceededError
	if errors.As(err, &exceeded) || disk.IsFull(err) {
		return nil, err
	}
	// A damaged blob may fail in any way, and its digest says best what is wrong.
	_, blobErr := io.Copy(io.Discard, packed)
	return l, cmp.Or(blobErr, err)
}

func (l *Layer) extract(ctx context.Context, packed io.Reader, diffID digest.Digest, tally *Tally) error {
	decompressed, err := Decompress(packed)
	if err != nil {
		return err
	}
	defer decompressed.Close()
	plain := readAhead(ctx, &verified{Reader: decompressed, what: "diff ID", want: diffID, sum: diffID.Algorithm().Digester()})
	defer plain.Wait()
	root, err := os.OpenRoot(l.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// Headers and padding take no room on disk, but an endless run of them would take forever.
	bounded := &io.LimitedReader{R: plain, N: 2*int64(limits.ImageBytes.Max) + 1}
	err = archive.Unpack(newFilter(l, root, bounded, tally), l.dir, &archive.TarOptions{BestEffortXattrs: true})
	if err == nil {
		_, err = io.Copy(io.Discard, bounded)
	}
	if bounded.N == 0 {
		return &limits.ExceededError{Limit: limits.ImageBytes, What: "the unpacked image"}
	}
	return err
}

// verified fails at its end unless what it has read has the right digest.
type verified struct {
	io.Reader
	what string
	want digest.Digest
	sum  digest.Digester
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.Reader.Read(p)
	v.sum.Hash().Write(p[:n])
	if err == io.EOF && v.sum.Digest() != v.want {
		return n, fmt.Errorf("its content has the %s %s instead of %s", v.what, v.sum.Digest(), v.want)
	}
	return n, err
}
