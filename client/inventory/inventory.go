// Package inventory is a node's record of the finished allocations that it keeps: whose they are, how they ended, how much
// room their logs and held artifacts take, and which of those were evicted. It also keeps the files within a disk budget.
//
// The record is a file that only the agent opens, so neither memory nor the time to start depends on its size.
// An allocation is added a moment after the servers have confirmed its end, and stays until its clean-up.
// Start with Entry and Add. kept.go measures claims and keyed artifacts,
// trim.go chooses what to evict, index.go has the file's layout, and damage.go replaces a damaged file.
package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"github.com/weirflow/weir/client/artifact/held"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Kind is one of the two folders that an allocation may leave. Each is evicted whole, and apart from the other.
type Kind uint8

const (
	Logs Kind = iota
	// Artifacts are the held artifacts that go with their allocation. kept.go counts the others.
	Artifacts
	kinds
)

func (k Kind) String() string { return [...]string{"logs", "artifacts"}[k] }

// Entry is what a node keeps of one finished allocation. It is stored as an array, so new fields go last.
type Entry struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	ID structs.AllocationID
	// Namespace is empty if the allocation is from the first release, or the node has only found its files.
	Namespace string
	Failed    bool
	Ended     structs.Time
	Parts     [kinds]Part
}

// Part describes an allocation's folder of one Kind. The zero value means that the task left none.
type Part struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	// Bytes is the room that the folder takes on disk now.
	Bytes int64
	// Oversized is set if the folder alone was larger than the budget when it was measured.
	Oversized bool
	Evicted   *Eviction
}

// Inventory is safe for concurrent use.
type Inventory struct {
	dir     datadir.Slot
	durable bool
	budget  Budget
	// bareLimit bounds the entries that have no files.
	bareLimit int
	// db is nil until the first change, so that a node which keeps nothing starts no slower.
	db    atomic.Pointer[bolt.DB]
	added chan struct{}
	// damaged and lost tell of an index that has been set aside. Readers may find the damage, so settingAside is apart from mu.
	damaged      chan error
	lost         atomic.Bool
	settingAside sync.Mutex
	evicted      [kinds]struct{ count, bytes atomic.Int64 }

	// mu makes each change of the index and of the files one step.
	mu     sync.Mutex
	closed bool
}

// Open returns the inventory of a node's folder. Unless durable, it never waits for the disk.
func Open(root string, durable bool, budget Budget) (*Inventory, error) {
	v := &Inventory{
		dir: datadir.Slot{Root: root}, durable: durable, budget: budget, bareLimit: limits.NodeRecords.Max,
		added: make(chan struct{}, 1), damaged: make(chan error, 1),
	}
	if _, err := os.Lstat(v.dir.Inventory()); errors.Is(err, fs.ErrNotExist) {
		return v, nil
	}
	if err := v.open(); err != nil && !errors.Is(err, errDamaged) {
		return nil, err
	}
	return v, nil
}

func (v *Inventory) Close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	if db := v.db.Load(); db != nil {
		return db.Close()
	}
	return nil
}

// Folder is where the node keeps one kind of an allocation's files.
func (v *Inventory) Folder(id structs.AllocationID, kind Kind) string {
	if kind == Logs {
		return v.dir.Log(id)
	}
	return held.Folder(v.dir.Artifacts(), id)
}

// Get returns an allocation's entry, or nil.
func (v *Inventory) Get(id structs.AllocationID) (*Entry, error) {
	entry, _, err := v.Find(id)
	return entry, err
}

// After returns at most n entries in the order of their IDs, beginning after the given one.
func (v *Inventory) After(id structs.AllocationID, n int) (entries []Entry, _ error) {
	err := v.view(func(x index) error {
		c := x.entries().Cursor()
		for key, value := c.Seek(idKey(id + 1)); key != nil && len(entries) < n; key, value = c.Next() {
			entry, err := decodeEntry(value)
			if err != nil {
				return err
			}
			entries = append(entries, *entry)
		}
		return nil
	})
	return entries, err
}

// Find is Get, and also reports whether an allocation that has no entry is so old that it may have lost it to limits.NodeRecords.
func (v *Inventory) Find(id structs.AllocationID) (entry *Entry, dropped bool, _ error) {
	err := v.view(func(x index) (err error) {
		entry, err = x.get(id)
		dropped = entry == nil && id != 0 && uint64(id) <= uint64(x.number(droppedKey))
		return err
	})
	if errors.Is(err, errDamaged) {
		return nil, false, nil // The inventory is empty now.
	}
	return entry, dropped, err
}

// Add records finished allocations, whether they ran here or came from another node. Their files must be in their Folders.
// It measures those itself, and takes only the evictions from the given Parts. Adding an allocation again measures it anew.
func (v *Inventory) Add(entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	budget, err := v.configured()
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	defer chans.Offer(v.added, struct{}{})
	return v.update(func(x index) error {
		for _, entry := range entries {
			old, err := x.get(entry.ID)
			if err != nil {
				return err
			}
			if old != nil {
				entry.Namespace, entry.Failed, entry.Ended = cmp.Or(old.Namespace, entry.Namespace), old.Failed, old.Ended
			}
			for kind := range kinds {
				part := &entry.Parts[kind]
				if old != nil {
					part.Evicted = cmp.Or(old.Parts[kind].Evicted, part.Evicted)
				}
				*part = Part{Evicted: part.Evicted}
				if part.Evicted == nil {
					size, modified := measure(v.Folder(entry.ID, kind))
					part.Bytes, part.Oversized, entry.Ended = size, size > budget, cmp.Or(entry.Ended, modified)
				}
			}
			if err := x.replace(old, &entry); err != nil {
				return err
			}
		}
		return x.dropBare(v.bareLimit)
	})
}

// Added gets a value after each Add, which is when a Trim may be due. It is for one receiver.
func (v *Inventory) Added() <-chan struct{} { return v.added }

// Remove drops the entries of allocations whose files a clean-up has removed.
func (v *Inventory) Remove(ids ...structs.AllocationID) error {
	if len(ids) == 0 {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.update(func(x index) error {
		for _, id := range ids {
			old, err := x.get(id)
			if err := cmp.Or(err, x.replace(old, nil)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Unlisted returns the allocations that have a folder, if the node has no index yet. That is so after an upgrade from
// the first release, and after the index was removed or set aside. Some of them may still run.
func (v *Inventory) Unlisted() (ids []structs.AllocationID, _ error) {
	lost := v.lost.Swap(false)
	if !lost && v.db.Load() != nil {
		return nil, nil
	}
	for kind := range kinds {
		folders, err := os.ReadDir(filepath.Dir(v.Folder(0, kind)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("listing the node's %s: %w", kind, err)
		}
		for _, folder := range folders {
			if id, err := strconv.ParseUint(folder.Name(), 10, 64); err == nil {
				ids = append(ids, structs.AllocationID(id))
			}
		}
	}
	return ids, nil
}

// measure returns the room that a folder and its files take, and when it was last changed. Both are zero if it is missing.
func measure(dir string) (size int64, modified structs.Time) {
	info, err := os.Lstat(dir)
	if err != nil {
		return 0, 0
	}
	size = max(diskBytes(info), 1)
	files, _ := os.ReadDir(dir) // A folder that cannot be read counts as empty.
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += diskBytes(info)
		}
	}
	return size, structs.TimeOf(info.ModTime())
}

// blockBytes is the unit in which stat counts blocks.
const blockBytes = 512

// diskBytes is at least the size, since some file systems count a file's blocks only once they are written out.
// It is also at least what ext4 has for each inode, or short logs would use up the inodes long before the budget.
func diskBytes(info os.FileInfo) int64 {
	const bytesPerInode = 16 << 10
	return max(info.Sys().(*syscall.Stat_t).Blocks*blockBytes, info.Size(), bytesPerInode)
}
