package history

import (
	"bytes"
	"errors"
	"iter"
	"runtime"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// store is a state.Disk. A row's key is its table in one byte and then its own key, and its value is the row in msgpack.
type store struct {
	db *database
	// latest is a snapshot that no write has followed, if there is one. Most plans write nothing here.
	latest *snapshot
}

func keyOf(table structs.Table, key string) []byte {
	return append(append(make([]byte, 0, 1+len(key)), byte(table)), key...)
}

func (s *store) Write(deletes []structs.RowKey, puts []structs.Row) error {
	s.latest = nil
	return s.db.use(func() error {
		batch := s.db.pebble.NewBatch()
		defer batch.Close()
		err := s.db.checkRoom()
		for _, key := range deletes {
			err = errors.Join(err, batch.Delete(keyOf(key.Table, key.Key), nil))
		}
		var value []byte
		encoder := codec.NewEncoderBytes(&value, msgpack.Strict)
		for _, row := range puts {
			encoder.ResetBytes(&value)
			err = errors.Join(err, encoder.Encode(row))
			err = errors.Join(err, batch.Set(keyOf(row.Table(), row.Key()), value, nil))
		}
		if err != nil {
			return err
		}
		return batch.Commit(pebble.NoSync)
	})
}

func (s *store) Checkpoint() (string, error) {
	dir, err := s.db.checkpoint()
	return dir, raftstore.WrapFullDisk(err)
}

func (s *store) Failing() bool { return s.db.flushErr.Load() != nil }

// snapshot is a state.DiskRows. It is released once nothing refers to it, and until then it keeps its store from being removed.
type snapshot struct {
	*store
	rows *pebble.Snapshot
}

func (s *store) Snapshot() state.DiskRows {
	db := s.db
	db.folder.collectGarbage()
	if s.latest == nil {
		s.latest = &snapshot{store: s}
		_ = db.use(func() error { // If the store is closed, every read of the snapshot says so.
			rows := db.pebble.NewSnapshot()
			s.latest.rows = rows
			runtime.AddCleanup(s.latest, db.folder.discard, func() { _ = db.use(rows.Close) })
			return nil
		})
	}
	return s.latest
}

// read runs f, and panics if it fails.
func (s *snapshot) read(f func() error) {
	s.check(s.db.use(f))
	runtime.KeepAlive(s)
}

// check panics on an error. The server stops on any but that of a store which is closed already.
func (s *snapshot) check(err error) {
	if err == nil {
		return
	}
	if !errors.Is(err, errClosed) {
		err = damaged(s.db.dir, err)
		s.db.folder.fail(err)
	}
	panic(&state.DiskError{Cause: err})
}

func (s *snapshot) Get(table structs.Table, key string) (row structs.Row) {
	s.read(func() error {
		value, closer, err := s.rows.Get(keyOf(table, key))
		if errors.Is(err, pebble.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		defer closer.Close()
		row, err = decode(table, value)
		return err
	})
	return row
}

func (s *snapshot) Scan(table structs.Table, prefix, start string) iter.Seq2[string, func() structs.Row] {
	return func(yield func(string, func() structs.Row) bool) {
		bounds := pebble.IterOptions{LowerBound: keyOf(table, max(prefix, start)), UpperBound: []byte(state.Past(string(keyOf(table, prefix))))}
		if bytes.Compare(bounds.LowerBound, bounds.UpperBound) >= 0 {
			return
		}
		s.read(func() error {
			rows, err := s.rows.NewIter(&bounds)
			if err != nil {
				return err
			}
			defer rows.Close()
			decodeRow := func() structs.Row {
				value, err := rows.ValueAndErr()
				s.check(err)
				row, err := decode(table, value)
				s.check(err)
				return row
			}
			for rows.First(); rows.Valid(); rows.Next() {
				if s.db.closed.Load() {
					return errClosed
				}
				if !yield(string(rows.Key()[1:]), decodeRow) {
					return nil
				}
			}
			return rows.Error()
		})
	}
}

// Decoders are kept because making one costs more than decoding a small row.
var decoders = sync.Pool{New: func() any { return codec.NewDecoderBytes(nil, msgpack.Strict) }}

func decode(table structs.Table, value []byte) (structs.Row, error) {
	decoder := decoders.Get().(*codec.Decoder)
	defer decoders.Put(decoder)
	decoder.ResetBytes(value)
	row := structs.Tables[table].New()
	return row, decoder.Decode(row)
}
