package server

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Recovery says what a recovered server goes on from.
type Recovery struct {
	// LastEntry is the last of its Raft log. Of several survivors, the one with the highest has lost the least.
	LastEntry uint64
	Workflows int
}

// Recover makes a stopped server the only member of a new cluster that has its state. It may lack the last writes,
// so it is lifted and paused as a restored backup is. With dryRun nothing is changed.
// tlsDir is needed only if the server's keys have moved since it last ran.
func Recover(dataDir, tlsDir string, dryRun bool) (found Recovery, err error) {
	defer func() {
		if isDamage(err) {
			err = fmt.Errorf("%w; recover another server, or restore a backup", err)
		} else if errors.Is(err, encryption.ErrNoKey) {
			err = fmt.Errorf("%w; name the folder that it was written under with --tls-dir", err)
		}
	}()
	storage, err := openStorage(dataDir, hclog.NewNullLogger())
	if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, storage.close()) }()
	var keys encryption.Keyring
	tlsDir = cmp.Or(tlsDir, storage.text(tlsDirKey))
	if tlsDir != "" {
		keys, err = certs.LoadKeyring(tlsDir)
		if err != nil {
			return found, fmt.Errorf("reading the keys of the server's data: %w; name their folder with --tls-dir", err)
		}
	}
	store := state.NewStore()
	found.LastEntry, err = storage.loadAll(fsm.New(store, keys))
	if err != nil {
		return found, err
	}
	view := store.View()
	for range state.All[*structs.Workflow](view.Reader) {
		found.Workflows++
	}
	if dryRun {
		return found, nil
	}
	lifted, err := state.Lifted(view, view, structs.TimeOf(time.Now()))
	if err != nil {
		return found, err
	}
	id, err := loadID(storage.stable, "")
	if err != nil {
		return found, err
	}
	// From here on the old servers are strangers, so they can neither outvote this one nor feed it their log.
	if err := loadIdentity(id, storage.stable).mint(); err != nil {
		return found, err
	}
	return found, storage.restart(id, found.LastEntry+1, fsm.New(lifted, keys))
}

// loadAll applies all that the server has, committed or not, and returns the index of the last entry.
func (s *storage) loadAll(machine *fsm.FSM) (last uint64, err error) {
	if err := s.restore(machine); err != nil {
		return 0, err
	}
	last, err = s.logs.LastIndex()
	if err != nil || last == 0 {
		return 0, cmp.Or(err, fmt.Errorf("the Raft log in %s is empty, so there is nothing to recover", s.dir))
	}
	return last, s.replay(machine, last)
}

// restart stores a state as the snapshot at an index beyond the log, with one voter. Anchoring then drops the log.
func (s *storage) restart(id string, index uint64, machine *fsm.FSM) error {
	// The server corrects its address once it leads.
	members := raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: "recovered"}}}
	_, peers := raft.NewInmemTransport("")
	snapshot, err := machine.Snapshot()
	if err != nil {
		return err
	}
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, index, s.term(), members, index, peers)
	if err != nil {
		return err
	}
	return snapshot.Persist(sink)
}
