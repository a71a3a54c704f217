package server

import (
	"errors"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/internal/pause"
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

// noteKeys records where the keys are, and forgets a scrub for another key.
func (s *storage) noteKeys(keys *certs.Keys) error {
	if s.text(tlsDirKey) != keys.Dir {
		if err := s.stable.Set([]byte(tlsDirKey), []byte(keys.Dir)); err != nil {
			return err
		}
	}
	if scrubbed := s.text(scrubbedKey); scrubbed != "" && scrubbed != keys.Data.ID() {
		return s.stable.Set([]byte(scrubbedKey), nil)
	}
	return nil
}

func (s *storage) text(key string) string {
	value, _ := s.stable.Get([]byte(key))
	return string(value)
}

// scrubOnce waits until the cluster encrypts with this server's key, and then scrubs, unless that was done before.
func (s *Server) scrubOnce() {
	keyID := s.config.keys().Data.ID()
	if s.storage.db == nil || s.storage.text(scrubbedKey) == keyID {
		return
	}
	for cluster := s.store.View().Cluster(); cluster.KeyID != keyID; cluster = s.store.View().Cluster() {
		select {
		case <-s.fsm.History().Passed(cluster.Index):
		case <-s.life.Done():
			return
		}
	}
	// The first pause lets the followers get the entries that are about to go, which spares them a snapshot.
	for wait := retryPause; pause.For(s.life, wait) == nil; wait = snapshotPause {
		err := s.scrub(keyID)
		if err == nil {
			s.log.Info("all of the server's data is encrypted", "key", keyID)
			return
		}
		if s.life.Err() == nil {
			s.log.Warn("the server's older data is yet to be encrypted", "error", err)
		}
	}
}

func (s *Server) scrub(keyID string) error {
	applied := s.fsm.Applied()
	// Raft takes no snapshot before its first entry since the start. The one on disk may be recent enough.
	if err := s.snapshot(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	// After a restart the state is ahead of Raft, which dates the snapshot, until a leader says what is committed.
	reached := s.storage.logs.anchor.Load()
	if reached < applied {
		return errSnapshotBehind
	}
	first, err := s.storage.logs.FirstIndex()
	if err == nil {
		err = s.storage.logs.DeleteRange(first, reached)
	}
	if err == nil {
		err = s.storage.db.rewrite()
	}
	if err == nil {
		err = s.storage.stable.Set([]byte(scrubbedKey), []byte(keyID))
	}
	return err
}
