package server

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/server/raftstore"
	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Recovery says what a recovered server starts with.
type Recovery struct {
	// LastEntry is the last index of its Raft log. Of several survivors, the one with the highest has lost the least.
	LastEntry uint64
	Workflows int
}

// Recover makes a stopped server the only member of a new cluster that has its state. That state may lack the last writes,
// so it is rebased and paused as a restored backup is. With dryRun nothing is changed.
// tlsDir is needed only if the server's keys have moved since it last ran.
func Recover(dataDir, tlsDir string, dryRun bool) (found Recovery, err error) {
	defer func() {
		if raftstore.IsDamage(err) {
			err = fmt.Errorf("%w; recover another server, or restore a backup", err)
		} else if errors.Is(err, encryption.ErrNoKey) {
			err = fmt.Errorf("%w; name the folder that it was written under with --tls-dir", err)
		}
	}()
	storage, err := raftstore.Open(dataDir, hclog.NewNullLogger())
	if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, storage.Close()) }()
	var keys encryption.Keyring
	tlsDir = cmp.Or(tlsDir, storage.KeysDir())
	if tlsDir != "" {
		if keys, err = certs.LoadKeyring(tlsDir); err != nil {
			return found, fmt.Errorf("reading the keys of the server's data: %w; name their folder with --tls-dir", err)
		}
	}
	store := state.NewStore()
	folder, err := useHistory(store, dataDir, keys, hclog.NewNullLogger())
	defer func() { err = errors.Join(err, folder.Close()) }()
	if err != nil {
		return found, err
	}
	defer state.CatchDiskError(&err)
	if found.LastEntry, err = storage.LoadAll(fsm.New(store, keys)); err != nil {
		return found, err
	}
	view := store.View()
	for range state.All[*structs.Workflow](view.Reader) {
		found.Workflows++
	}
	if dryRun {
		return found, nil
	}
	rebase := state.NewRebase(view.Cluster(), view, structs.Request{}, structs.TimeOf(time.Now()))
	err = store.Restore(func(put func(structs.Row)) error {
		for row := range rebase.Rows(view.Rows()) {
			put(row)
		}
		return nil
	})
	if err != nil {
		return found, err
	}
	id, err := membership.Detach(storage.Stable)
	if err != nil {
		return found, err
	}
	return found, storage.Reset(id, found.LastEntry+1, fsm.New(store, keys))
}
