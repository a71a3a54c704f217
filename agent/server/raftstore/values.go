package raftstore

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-msgpack/v2/codec"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/weirflow/weir/internal/msgpack"
)

// valuesKey is the one key under which bolt holds all values, after their CRC-32C, so that none can change or vanish unnoticed.
const valuesKey = "Values"

// These are the keys of the values that this package uses. The term's is chosen by Raft.
const (
	termKey     = "CurrentTerm"
	appliedKey  = "Applied"
	scrubbedKey = "Scrubbed"
	tlsDirKey   = "TLSDir"
	// hasWALKey is set once the WAL exists, so that the loss of either file is noticed.
	hasWALKey = "Journaled"
)

type keyValues interface {
	Get(key []byte) ([]byte, error)
	Set(key, value []byte) error
}

// values is the raft.StableStore of a server on disk: its IDs, its term and its vote.
type values struct {
	db keyValues

	mu    sync.Mutex
	byKey map[string][]byte
	// unsaved is set while the term is ahead of the one on disk.
	// It is not under mu, because every append reads it and must not wait while another value is saved.
	unsaved atomic.Bool
}

func openValues(db keyValues) (*values, error) {
	v := &values{db: db, byKey: map[string][]byte{}}
	data, err := db.Get([]byte(valuesKey))
	switch {
	case errors.Is(err, raftboltdb.ErrKeyNotFound):
		return v, nil
	case err != nil:
		return nil, err
	case len(data) < crc32.Size || binary.BigEndian.Uint32(data) != crc32.Checksum(data[crc32.Size:], castagnoli):
		return nil, errors.New("the checksum of its term and vote does not match")
	}
	return v, codec.NewDecoderBytes(data[crc32.Size:], msgpack.Lenient).Decode(&v.byKey)
}

// Get returns nothing for a key that is absent.
func (v *values) Get(key []byte) ([]byte, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.byKey[string(key)], nil
}

func (v *values) GetUint64(key []byte) (uint64, error) {
	value, err := v.Get(key)
	n, _ := binary.Uvarint(value)
	return n, err
}

func (v *values) SetUint64(key []byte, n uint64) error {
	return v.Set(key, binary.AppendUvarint(nil, n))
}

// Set saves a value. If the disk refuses the term, Set keeps it in memory and succeeds, since Raft would panic on an error.
// Losing a term is harmless until the server votes or stores an entry in it, and both of those save the term first.
func (v *values) Set(key, value []byte) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	next := maps.Clone(v.byKey)
	next[string(key)] = slices.Clone(value)
	err := v.save(next)
	if err != nil && string(key) == termKey {
		v.byKey = next
		v.unsaved.Store(true)
		return nil
	}
	return err
}

// flush saves a term that the disk had refused.
func (v *values) flush() error {
	if !v.unsaved.Load() {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.save(v.byKey)
}

func (v *values) save(next map[string][]byte) error {
	var encoded []byte
	codec.NewEncoderBytes(&encoded, msgpack.Lenient).MustEncode(next)
	data := append(binary.BigEndian.AppendUint32(nil, crc32.Checksum(encoded, castagnoli)), encoded...)
	if err := v.db.Set([]byte(valuesKey), data); err != nil {
		return WrapFullDisk(err)
	}
	v.byKey = next
	v.unsaved.Store(false)
	return nil
}
