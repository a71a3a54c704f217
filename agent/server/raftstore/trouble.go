package raftstore

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/journal"
)

var (
	errDamaged  = errors.New("is damaged")
	errDiskFull = errors.New("the server's disk is full")
)

// damaged is the refusal of a file that is not as it was written.
func damaged(path string, cause error) error { return fmt.Errorf("%s %w: %w", path, errDamaged, cause) }

func IsDamage(err error) bool {
	return errors.Is(err, errDamaged) || errors.Is(err, fsm.ErrCorrupt) || errors.Is(err, journal.ErrCorrupt)
}

func WrapFullDisk(err error) error {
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
	failure := WrapFullDisk(err)
	w.failure.Store(&failure)
	return failure
}

func (w *lastWrite) err() error {
	if failure := w.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
