package raftstore

import (
	"errors"

	"github.com/weirflow/weir/rpc/certs"
)

// When a cluster begins to encrypt, or changes its key, each server's disk still holds what was written before: in its
// snapshot, in the log, and in the pages that bolt has freed. Scrubbing replaces all three.

const (
	// scrubbedKey holds the ID of the key that all on the disk is encrypted with.
	scrubbedKey = "Scrubbed"
	// tlsDirKey holds the folder of the keys, so that `raft recover` finds them.
	tlsDirKey = "TLSDir"
)

var errSnapshotBehind = errors.New("the snapshot does not yet reach the first entry under the present key")

// NoteKeys records where the keys are, and forgets a scrub for another key.
func (s *Store) NoteKeys(keys *certs.Keys) error {
	if s.text(tlsDirKey) != keys.Dir {
		if err := s.Stable.Set([]byte(tlsDirKey), []byte(keys.Dir)); err != nil {
			return err
		}
	}
	if scrubbed := s.text(scrubbedKey); scrubbed != "" && scrubbed != keys.Data.ID() {
		return s.Stable.Set([]byte(scrubbedKey), nil)
	}
	return nil
}

func (s *Store) text(key string) string {
	value, _ := s.Stable.Get([]byte(key))
	return string(value)
}

// KeysDir is the folder that NoteKeys last recorded.
func (s *Store) KeysDir() string { return s.text(tlsDirKey) }

// ScrubbedKey is the ID of the key that everything on disk is encrypted with, if there is one.
func (s *Store) ScrubbedKey() string { return s.text(scrubbedKey) }

// Scrub removes what was written before the entry applied.
func (s *Store) Scrub(keyID string, applied uint64) error {
	// After a restart the state is ahead of Raft, which dates the snapshot, until a leader says what is committed.
	reached := s.Logs.anchor.Load()
	if reached < applied {
		return errSnapshotBehind
	}
	first, err := s.Logs.FirstIndex()
	if err == nil {
		err = s.Logs.DeleteRange(first, reached)
	}
	if err == nil {
		err = s.db.rewrite()
	}
	if err == nil {
		err = s.Stable.Set([]byte(scrubbedKey), []byte(keyID))
	}
	return err
}
