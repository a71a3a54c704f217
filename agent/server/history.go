package server

import (
	"crypto/rand"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server/history"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs/limits"
)

const historyDir = "history"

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
		// Such a server promises to leave nothing behind, so its key goes with the process.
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
		for more := true; more && s.ctx.Err() == nil; {
			var err error
			// Going a little below the bound makes for fewer and larger writes.
			if more, err = s.store.Spill(limits.RecentBytes * 7 / 8); err != nil {
				s.fsm.Halt(err)
				return
			}
		}
	}
}
