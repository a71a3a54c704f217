package raftstore

import (
	"errors"

	"github.com/weirflow/weir/rpc/certs"
)

// Scrub removes what was written before the cluster began to encrypt with the key keyID: the older entries of the log,
// and the pages that bolt has freed. The caller has just taken a snapshot, which must cover the entry at applied.
func (s *Store) Scrub(keyID string, applied uint64) error {
	// A snapshot gets its index from Raft, which after a restart is behind the state until a leader says what is committed.
	snapshotIndex := s.Logs.anchor.Load()
	if snapshotIndex < applied {
		return errors.New("the snapshot does not yet reach the first entry under the present key")
	}
	first, err := s.Logs.FirstIndex()
	if err != nil {
		return err
	}
	if err := s.Logs.DeleteRange(first, snapshotIndex); err != nil {
		return err
	}
	if err := s.bolt.rewrite(); err != nil {
		return err
	}
	return s.Stable.Set([]byte(scrubbedKey), []byte(keyID))
}

// EncryptedWith is the ID of the key of the last Scrub. It is empty if the disk may hold data in clear or under another key.
func (s *Store) EncryptedWith() string {
	id, _ := s.Stable.Get([]byte(scrubbedKey))
	return string(id)
}

// RecordKeys saves the folder of the server's keys, and forgets a Scrub for another key.
func (s *Store) RecordKeys(keys *certs.Keys) error {
	if s.KeysDir() != keys.Dir {
		if err := s.Stable.Set([]byte(tlsDirKey), []byte(keys.Dir)); err != nil {
			return err
		}
	}
	if id := s.EncryptedWith(); id != "" && id != keys.Data.ID() {
		return s.Stable.Set([]byte(scrubbedKey), nil)
	}
	return nil
}

// KeysDir is the folder that RecordKeys saved, where `weir operator raft recover` looks for the keys.
func (s *Store) KeysDir() string {
	dir, _ := s.Stable.Get([]byte(tlsDirKey))
	return string(dir)
}
