package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// sizeLimit counts what is written to it, and refuses more than an artifact may have.
type sizeLimit struct{ bytes int64 }

func (l *sizeLimit) Write(p []byte) (int, error) {
	l.bytes += int64(len(p))
	if err := limits.ArtifactBytes.Check("its size", int(l.bytes)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// digest counts and hashes a stored form as it passes, and refuses one that is too large.
type digest struct {
	sizeLimit
	hash hash.Hash
}

func newDigest() *digest { return &digest{hash: sha256.New()} }

func (d *digest) Write(p []byte) (int, error) {
	if _, err := d.sizeLimit.Write(p); err != nil {
		return 0, err
	}
	return d.hash.Write(p)
}

func (d *digest) sum() string { return hex.EncodeToString(d.hash.Sum(nil)) }

var errMismatch = errors.New("its checksum does not match, so it was damaged or replaced")

// check compares what has passed with what was saved, if that is known.
func (d *digest) check(saved *structs.Artifact) error {
	if saved.SHA256 == "" || (d.bytes == saved.Bytes && d.sum() == saved.SHA256) {
		return nil
	}
	return fmt.Errorf("%w: it was saved as %d bytes with SHA-256 %s, and is now %d bytes with %s",
		errMismatch, saved.Bytes, saved.SHA256, d.bytes, d.sum())
}
