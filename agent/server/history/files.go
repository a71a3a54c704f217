package history

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirflow/weir/internal/encryption"
)

// storeFS is the file system of one store. Only its tables are on disk. The manifest and the other small files are in memory,
// because Pebble ends the process if it cannot write those, and a full disk must not do that. A checkpoint has them all on disk.
type storeFS struct {
	// FS is the disk, encrypted if there are keys.
	vfs.FS
	keys   encryption.Keyring
	dir    string
	memory *vfs.MemFS
	// failed is set by a failure of Pebble's background work.
	failed atomic.Bool
}

func newStoreFS(dir string, keys encryption.Keyring) (*storeFS, error) {
	fs := &storeFS{FS: vfs.Default, keys: keys, dir: dir, memory: vfs.NewMem()}
	if len(keys) > 0 {
		fs.FS = encryptedFS{vfs.Default, keys}
	}
	return fs, errors.Join(os.Mkdir(dir, 0o700), fs.memory.MkdirAll(dir, 0o700))
}

func isTable(name string) bool { return filepath.Ext(name) == ".sst" }

// of returns the file system that has a file.
func (fs *storeFS) of(name string) vfs.FS {
	if filepath.Dir(name) == fs.dir && !isTable(name) {
		return fs.memory
	}
	return fs.FS
}

func (fs *storeFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// Pebble repeats a failed flush at once, which on a full disk would take a whole core.
	if isTable(name) && fs.failed.Swap(false) {
		time.Sleep(time.Second)
	}
	return fs.of(name).Create(name, category)
}

func (fs *storeFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	return fs.of(name).Open(name, options...)
}

func (fs *storeFS) Stat(name string) (vfs.FileInfo, error) { return fs.of(name).Stat(name) }
func (fs *storeFS) Lock(name string) (io.Closer, error)    { return fs.of(name).Lock(name) }
func (fs *storeFS) Remove(name string) error               { return fs.of(name).Remove(name) }
func (fs *storeFS) Rename(from, to string) error           { return fs.of(from).Rename(from, to) }

func (fs *storeFS) List(dir string) ([]string, error) {
	names, err := fs.FS.List(dir)
	if err != nil || dir != fs.dir {
		return names, err
	}
	inMemory, err := fs.memory.List(dir)
	return append(names, inMemory...), err
}

// adopt fills the store with a checkpoint's files. It links the tables that are under the present key, and copies all else.
// So a store is always under the server's present key, and so is its next checkpoint.
func (fs *storeFS) adopt(checkpoint string) error {
	entries, err := os.ReadDir(checkpoint)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		from, to := filepath.Join(checkpoint, entry.Name()), filepath.Join(fs.dir, entry.Name())
		switch keyID, readErr := keyOfFile(from); {
		case readErr != nil:
			err = readErr
		case keyID == fs.keys.ID() && isTable(to):
			err = vfs.LinkOrCopy(vfs.Default, from, to)
		case keyID == "":
			err = vfs.CopyAcrossFS(vfs.Default, from, fs, to)
		default:
			err = vfs.CopyAcrossFS(encryptedFS{vfs.Default, fs.keys}, from, fs, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
