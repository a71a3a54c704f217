package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// digest counts and hashes a stored form as it passes, and refuses one that is too large.
type digest struct {
	hash  hash.Hash
	bytes int64
}

func newDigest() *digest { return &digest{hash: sha256.New()} }

func (d *digest) Write(p []byte) (int, error) {
	d.bytes += int64(len(p))
	if err := limits.ArtifactBytes.Check("its size", int(d.bytes)); err != nil {
		return 0, err
	}
	return d.hash.Write(p)
}

func (d *digest) sum() string { return hex.EncodeToString(d.hash.Sum(nil)) }

// check compares what has passed with what was saved, if that is known.
func (d *digest) check(saved *structs.Artifact) error {
	if saved.SHA256 == "" || (d.bytes == saved.Bytes && d.sum() == saved.SHA256) {
		return nil
	}
	return fmt.Errorf("its checksum does not match, so it was damaged or replaced: it was saved as %d bytes with SHA-256 %s, and is now %d bytes with %s",
		saved.Bytes, saved.SHA256, d.bytes, d.sum())
}
