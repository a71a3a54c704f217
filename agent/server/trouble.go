package server

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/rpc/certs"
)

var (
	errDamaged  = errors.New("is damaged")
	errDiskFull = errors.New("the server's disk is full")
)

// keyRemedy goes with encryption.ErrNoKey.
const keyRemedy = "start the servers with the -tls-dir that it was written under, or with that folder's " + certs.GossipFile +
	" added to the file " + certs.OldGossipFile + " of their own"

// damaged is the refusal of a file that is not as it was written.
func damaged(path string, cause error) error { return fmt.Errorf("%s %w: %w", path, errDamaged, cause) }

func isDamage(err error) bool {
	return errors.Is(err, errDamaged) || errors.Is(err, fsm.ErrCorrupt) || errors.Is(err, journal.ErrCorrupt)
}

// withRemedy says what to do about an error in reading the data in dir, where that is known.
func withRemedy(dir string, err error) error {
	switch {
	case dir == "":
		return err
	case errors.Is(err, fsm.ErrNewerFormat):
		return fmt.Errorf("%w; run that version or a later one", err)
	case errors.Is(err, encryption.ErrNoKey):
		return fmt.Errorf("%w; %s", err, keyRemedy)
	case isDamage(err):
		return fmt.Errorf("%w; move the folder %s aside and start again: the cluster's other servers then send the state, "+
			"or without any, `weir operator snapshot restore` loads a backup", err, dir)
	case disk.IsFull(err):
		return fmt.Errorf("%w; make room and start again, and nothing is lost", namingFullDisk(err))
	}
	return err
}

func namingFullDisk(err error) error {
	if disk.IsFull(err) && !errors.Is(err, errDiskFull) {
		return fmt.Errorf("%w: %w", errDiskFull, err)
	}
	return err
}

// lastWrite remembers how the latest write to the log went. The zero value is ready.
type lastWrite struct{ failure atomic.Pointer[error] }

func (w *lastWrite) note(err error) error {
	if err == nil {
		w.failure.Store(nil)
		return nil
	}
	failure := namingFullDisk(err)
	w.failure.Store(&failure)
	return failure
}

func (w *lastWrite) err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
