package history

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/internal/disk"
)

const (
	memtableBytes = 4 << 20
	// Pebble takes the room for its memtables out of the cache, and usually has two. The rest can be small, since the kernel caches the files.
	cacheBytes = 4<<20 + 2*memtableBytes
	// Pebble blocks a write while maxMemtables wait for their flush. If flushes fail, writes are refused at half of that.
	maxMemtables = 16
	// format is part of Weir's stored format. Servers send each other these files, so it rises only with fsm.FormatVersion.
	format = pebble.FormatTableFormatV6
)

var errClosed = errors.New("the server's history is closed")

// database is one Pebble database.
type database struct {
	folder *Folder
	dir    string
	pebble *pebble.DB
	// flushErr holds the error of the last flush, if it failed. flushFailed signals each failure.
	flushErr    atomic.Pointer[error]
	flushFailed chan error

	// users are the calls in progress, for which close waits. mu orders their start with closed.
	mu     sync.Mutex
	users  sync.WaitGroup
	closed atomic.Bool
}

func (f *Folder) openDatabase(dir, checkpoint string) (db *database, err error) {
	defer func() {
		if err != nil {
			_ = os.RemoveAll(dir) // The next start removes it otherwise.
		}
	}()
	files, err := newStoreFS(dir, f.keys)
	if err != nil {
		return nil, err
	}
	if checkpoint != "" {
		if err := files.adopt(checkpoint); err != nil {
			return nil, fmt.Errorf("reading the history in %s: %w", checkpoint, err)
		}
	}
	db = &database{folder: f, dir: dir, flushFailed: make(chan error, 1)}
	options := &pebble.Options{
		FS: files, Logger: logger{f.log}, FormatMajorVersion: format, ErrorIfNotExists: checkpoint != "",
		DisableWAL: true, CacheSize: cacheBytes, MemTableSize: memtableBytes, MemTableStopWritesThreshold: maxMemtables,
		// A compaction that finds no room must not block writes, and each checkpoint copies the manifest.
		L0StopWritesThreshold: math.MaxInt32, MaxManifestFileSize: 256 << 10,
		// Each flush has rows of every table, and so is merged with all of the level below. A small one makes that cheap.
		LBaseMaxBytes: 2 * memtableBytes,
		EventListener: &pebble.EventListener{
			FlushEnd:       db.noteFlush,
			DataCorruption: func(info pebble.DataCorruptionInfo) { f.fail(damaged(dir, info.Details)) },
			BackgroundError: func(err error) {
				files.failed.Store(true)
				f.log.Warn("cannot write the history", "error", err)
			},
		},
	}
	// A compaction holds the index of the table that it writes in memory, so tables must not grow with the history.
	for level := range options.TargetFileSizes {
		options.TargetFileSizes[level] = memtableBytes << min(level, 2)
	}
	db.pebble, err = pebble.Open(dir, options)
	if err != nil && checkpoint != "" && !disk.IsFull(err) {
		return nil, damaged(checkpoint, err)
	}
	return db, err
}

// use calls f, unless the database has been closed.
func (db *database) use(f func() error) error {
	db.mu.Lock()
	if db.closed.Load() {
		db.mu.Unlock()
		return errClosed
	}
	db.users.Add(1)
	db.mu.Unlock()
	defer db.users.Done()
	return f()
}

func (db *database) close() {
	db.mu.Lock()
	db.closed.Store(true)
	db.mu.Unlock()
	db.users.Wait()
	_ = db.pebble.Close() // It reports the snapshots that are still open, and nothing is lost whatever else it reports.
}

func (db *database) noteFlush(info pebble.FlushInfo) {
	// Pebble also reports an error for a flush that had nothing to write. That one does not come from the system.
	if _, failed := errors.AsType[syscall.Errno](info.Err); !failed {
		db.flushErr.Store(nil)
		return
	}
	db.flushErr.Store(&info.Err)
	select {
	case db.flushFailed <- info.Err:
	default:
	}
}

// flush returns the error of a failed flush, where Pebble's own would try again for ever.
func (db *database) flush() error {
	select {
	case <-db.flushFailed:
	default:
	}
	done, err := db.pebble.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case err := <-db.flushFailed:
		return err
	}
}

// checkRoom refuses a write that Pebble would soon block on.
func (db *database) checkRoom() error {
	if err := db.flushErr.Load(); err != nil && db.pebble.Metrics().MemTable.Size >= maxMemtables/2*memtableBytes {
		return *err
	}
	return nil
}

func (db *database) checkpoint() (dir string, err error) {
	// Raft takes one snapshot at a time, so whatever is here belongs to one that it gave up.
	dir = filepath.Join(db.folder.dir, "checkpoint")
	return dir, db.use(func() error {
		if err := errors.Join(os.RemoveAll(dir), db.flush()); err != nil {
			return err
		}
		return db.pebble.Checkpoint(dir)
	})
}

// logger is a pebble.Logger.
type logger struct{ hclog.Logger }

func (l logger) Infof(format string, args ...any)  { l.Trace(fmt.Sprintf(format, args...)) }
func (l logger) Errorf(format string, args ...any) { l.Warn(fmt.Sprintf(format, args...)) }

// Fatalf is for a bug in Pebble, and must not return.
func (l logger) Fatalf(format string, args ...any) {
	panic(fmt.Sprintf(format, args...))
}
