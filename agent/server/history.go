package server

import (
	"crypto/rand"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server/history"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs/limits"
)

const (
	historyDir = "history"
	spillDelay = 100 * time.Millisecond
)

// useHistory gives a store its disk in a server's folder. The caller must close the result, even if it comes with an error.
func useHistory(store *state.Store, dir string, keys encryption.Keyring, log hclog.Logger) (*history.Folder, error) {
	folder, err := history.NewFolder(filepath.Join(dir, historyDir), keys, log)
	if err != nil {
		return folder, err
	}
	return folder, store.UseDisk(folder.Open)
}

// openHistory gives the server's store its disk, if the server has a folder.
func (s *Server) openHistory() (err error) {
	dir, keys := s.config.DataDir, s.config.keys().Data
	if dir == "" {
		// A server without a data folder must leave nothing readable on disk, so it uses a random key that it never stores.
		dir, keys = s.config.ScratchDir, encryption.NewKeyring([]byte(rand.Text()))
	}
	if dir != "" {
		s.history, err = useHistory(s.store, dir, keys, s.log.Named("history"))
	}
	return err
}

// spillHistory moves finished workflows from memory to the disk.
func (s *Server) spillHistory() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.history.Failed():
			s.fsm.Halt(s.history.Err())
			return
		case <-s.store.Overfull():
		}
		// This gathers small workflows into full batches, and lets whoever waited for a large one read or retry it first.
		_ = pause.For(s.ctx, spillDelay)
		for more := true; more && s.ctx.Err() == nil; {
			var err error
			if more, err = s.fsm.Spill(limits.RecentBytes); err != nil {
				s.fsm.Halt(err)
				return
			}
			// Without a pause, this loop and Pebble's flush can fill two cores, which delays requests by about 10 ms.
			_ = pause.For(s.ctx, time.Millisecond)
		}
	}
}
