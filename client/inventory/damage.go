package inventory

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"

	"github.com/weirflow/weir/client/internal/chans"
)

// The index only describes the folders, so a damaged one is set aside, and the inventory goes on as an empty one.
// The agent then adds what Unlisted finds.

var errDamaged = errors.New("the node's inventory is damaged")

// Damaged gets the cause each time that the index has been set aside. It is for one receiver.
func (v *Inventory) Damaged() <-chan error { return v.damaged }

// Lost reports whether the index has been set aside since the last call of Unlisted.
func (v *Inventory) Lost() bool { return v.lost.Load() }

// guarded calls use, which works on db, or opens the file if db is nil. The error is errDamaged if the file has been set aside.
func (v *Inventory) guarded(db *bolt.DB, use func() error) (err error) {
	// Bolt meets a damaged page with a panic, and a truncated file with a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
		if errors.Is(err, errDamaged) || (err != nil && v.db.Load() != db) {
			err = v.setAside(db, err)
		}
	}()
	return use()
}

// setAside renames the file, unless another user of db has done so already.
func (v *Inventory) setAside(db *bolt.DB, cause error) error {
	v.settingAside.Lock()
	defer v.settingAside.Unlock()
	if v.db.Load() != db {
		return errDamaged
	}
	aside := v.dir.Inventory() + ".damaged"
	if err := os.Rename(v.dir.Inventory(), aside); err != nil {
		return fmt.Errorf("%s, and cannot be set aside: %w", cause.Error(), err)
	}
	v.lost.Store(true)
	v.db.Store(nil)
	chans.Offer(v.damaged, fmt.Errorf("%w; it is now %s", cause, aside))
	if db != nil {
		go db.Close() // This waits for the other readers, and for ever if the panic has left one of bolt's locks held.
	}
	return cause
}
