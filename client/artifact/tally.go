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

// These name the two sizes of an artifact in the error for one that is too large.
const (
	storedSize   = "its size"
	unpackedSize = "its unpacked size"
)

// tally counts an artifact's bytes and entries, and fails once either is over its limit. As a Writer, it counts what is written.
type tally struct {
	sizeName       string
	bytes, entries int
}

func (t *tally) addBytes(n int) error {
	t.bytes += n
	return limits.ArtifactBytes.Check(t.sizeName, t.bytes)
}

func (t *tally) addEntry() error {
	t.entries++
	return limits.ArtifactEntries.Check("its number of entries", t.entries)
}

func (t *tally) Write(p []byte) (int, error) {
	if err := t.addBytes(len(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// digest counts and hashes the stored form that is written to it.
type digest struct {
	tally
	hash hash.Hash
}

func newDigest() *digest { return &digest{tally{sizeName: storedSize}, sha256.New()} }

func (d *digest) Write(p []byte) (int, error) {
	if err := d.addBytes(len(p)); err != nil {
		return 0, err
	}
	return d.hash.Write(p)
}

func (d *digest) hex() string { return hex.EncodeToString(d.hash.Sum(nil)) }

var errChecksum = errors.New("its checksum does not match, so it was damaged or replaced")

// check compares what was written with the artifact's size and checksum, if a task has recorded those.
func (d *digest) check(saved *structs.Artifact) error {
	if saved.SHA256 == "" || (int64(d.bytes) == saved.Bytes && d.hex() == saved.SHA256) {
		return nil
	}
	return fmt.Errorf("%w: it was saved as %d bytes with SHA-256 %s, and is now %d bytes with %s",
		errChecksum, saved.Bytes, saved.SHA256, d.bytes, d.hex())
}
