package fsm

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Backup returns a snapshot of a view, in gzip.
func Backup(view *state.View, keys encryption.Keyring) ([]byte, error) {
	var data bytes.Buffer
	out := gzip.NewWriter(&data)
	_, _, err := writeSnapshot(out, view, keys)
	err = errors.Join(err, out.Close())
	return data.Bytes(), err
}

// OpenBackup reads a backup into a store of its own, whole or not at all.
func OpenBackup(data []byte, keys encryption.Keyring) (*state.Store, error) {
	in, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, errors.New("it does not begin as a backup does")
	}
	store := state.NewStore()
	return store, store.Restore(func(put func(structs.Row)) error {
		_, err := readSnapshot(in, keys, put)
		// Damaged gzip can decompress to bytes that look like a newer format, so read on to gzip's own checksum before reporting err.
		if _, gzipErr := io.Copy(io.Discard, in); errors.Is(gzipErr, io.ErrUnexpectedEOF) {
			return asDamage(gzipErr)
		} else if gzipErr != nil {
			return corrupt("%v", gzipErr)
		}
		return err
	})
}

// restoreBackup replaces the state by the backup whose parts earlier plans have stored. This way a restore is
// committed like any write, whereas Raft's own Restore would change the leader's state before a quorum had agreed.
func (f *FSM) restoreBackup(plan *structs.Plan) error {
	view := f.store.View()
	if view.Cluster().Index != plan.Follows {
		return state.ErrStalePlan
	}
	var parts []io.Reader
	for part := range state.All[*structs.BackupPart](view.Reader) {
		parts = append(parts, bytes.NewReader(part.Data))
	}
	in, err := gzip.NewReader(io.MultiReader(parts...))
	if err == nil {
		_, err = f.load(in)
	}
	if err != nil {
		return fmt.Errorf("loading a backup: %w", err)
	}
	return nil
}
