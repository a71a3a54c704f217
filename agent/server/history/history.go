// Package history is the lower tier of a server's state, in Pebble: finished workflows, and the indexes that find them.
//
// The store that a server works in is scratch, and has no write-ahead log. Each Raft snapshot holds a checkpoint of it, made of
// hard links. A server starts by linking that checkpoint back and replaying Raft's log, so a crash can neither lose nor double a row.
package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/state"
)

// Folder holds a server's stores: the present one, and for a while those that a restore has replaced.
type Folder struct {
	dir  string
	keys encryption.Keyring
	log  hclog.Logger
	// failed is cancelled by the first read that fails.
	failed context.Context
	fail   context.CancelCauseFunc

	mu     sync.Mutex
	opened int
	stores map[*database]bool
	// reaper is set while there are several stores.
	reaper *time.Timer

	garbageMu sync.Mutex
	// garbage releases what nothing refers to any more.
	garbage []func()
}

// NewFolder empties dir, and uses it for stores that are encrypted with keys, if there are any.
func NewFolder(dir string, keys encryption.Keyring, log hclog.Logger) (*Folder, error) {
	f := &Folder{dir: filepath.Clean(dir), keys: keys, log: log, stores: map[*database]bool{}}
	f.failed, f.fail = context.WithCancelCause(context.Background())
	return f, errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
}

// Open is a state.OpenDisk. The store is removed once nothing refers to it, since views of the state are never closed.
func (f *Folder) Open(checkpoint string) (state.Disk, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opened++
	db, err := f.openDatabase(filepath.Join(f.dir, strconv.Itoa(f.opened)), checkpoint)
	if err != nil {
		return nil, err
	}
	f.stores[db] = true
	s := &store{db: db}
	runtime.AddCleanup(s, f.discard, func() { go f.remove(db) })
	if len(f.stores) > 1 && f.reaper == nil {
		f.reaper = time.AfterFunc(reapInterval, f.reap)
	}
	return s, nil
}

// discard is called by the garbage collector, whose goroutine must not wait for Pebble. So it only queues the work.
func (f *Folder) discard(release func()) {
	f.garbageMu.Lock()
	defer f.garbageMu.Unlock()
	f.garbage = append(f.garbage, release)
}

func (f *Folder) collectGarbage() {
	f.garbageMu.Lock()
	garbage := f.garbage
	f.garbage = nil
	f.garbageMu.Unlock()
	for _, release := range garbage {
		release()
	}
}

const reapInterval = 3 * time.Second

// reap runs the garbage collector until a replaced store is gone. An idle server would otherwise keep a second copy of its history.
func (f *Folder) reap() {
	f.collectGarbage()
	f.mu.Lock()
	several := len(f.stores) > 1
	if several {
		f.reaper.Reset(reapInterval)
	} else {
		f.reaper = nil
	}
	f.mu.Unlock()
	if several {
		runtime.GC()
	}
}

func (f *Folder) remove(db *database) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stores[db] {
		delete(f.stores, db)
		db.close()
		_ = os.RemoveAll(db.dir) // The next start removes it otherwise.
	}
}

// Flush writes out what the stores have in memory. A checkpoint, which holds up plans, then has little left to write.
func (f *Folder) Flush() {
	f.mu.Lock()
	stores := slices.Collect(maps.Keys(f.stores))
	f.mu.Unlock()
	for _, db := range stores {
		_ = db.use(db.flush) // The checkpoint meets the same error.
	}
}

// Failed closes when a read has failed. The server must then stop, since what it has read so far may be incomplete.
func (f *Folder) Failed() <-chan struct{} { return f.failed.Done() }

// Err is the cause of Failed, or nil.
func (f *Folder) Err() error { return context.Cause(f.failed) }

// Close closes and removes the stores. Later reads of them panic.
func (f *Folder) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for db := range f.stores {
		db.close()
	}
	clear(f.stores)
	if f.reaper != nil {
		f.reaper.Stop()
	}
	return os.RemoveAll(f.dir)
}

func damaged(dir string, cause error) error {
	return fmt.Errorf("cannot read the history in %s: %w: %w", dir, fsm.ErrCorrupt, cause)
}
