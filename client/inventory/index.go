package inventory

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/structs"
)

// The index is a bolt file with these buckets. All but the first and the last follow from the entries, and replace keeps them in step.
var (
	// entriesBucket has each Entry under its ID.
	entriesBucket = []byte("entries")
	// queuesBucket has the size of each folder. The keys of one namespace and kind are in the order of eviction.
	queuesBucket = []byte("queues")
	// sizesBucket has the sum of each such queue.
	sizesBucket = []byte("sizes")
	// bareBucket has the IDs of the entries that have no files.
	bareBucket = []byte("bare")
	// numbersBucket has the two numbers below.
	numbersBucket = []byte("numbers")
	// doomedBucket has the kind and ID of each folder that is evicted but may not have been removed yet.
	doomedBucket = []byte("doomed")

	// bareKey counts the entries that have no files, and droppedKey is the highest ID that was dropped from them.
	bareKey, droppedKey = []byte("bare"), []byte("dropped")
)

// lockTimeout is how long to wait for the last agent to finish exiting.
const lockTimeout = 5 * time.Second

// index is the file within one transaction.
type index struct{ *bolt.Tx }

// open opens the file that is there, or sets it aside if it is damaged.
func (v *Inventory) open() error {
	return v.guarded(nil, func() error {
		db, err := bolt.Open(v.dir.Inventory(), 0o600, &bolt.Options{Timeout: lockTimeout, NoSync: !v.durable, NoGrowSync: !v.durable, FreelistType: bolt.FreelistMapType})
		switch _, refused := errors.AsType[syscall.Errno](err); {
		case err == nil:
			v.db.Store(db)
			return nil
		case refused || errors.Is(err, bolterrors.ErrTimeout):
			return fmt.Errorf("opening %s: %w", v.dir.Inventory(), err)
		default:
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
	})
}

// create makes the file under another name first, so that a crash or a full disk leaves no half of one.
func (v *Inventory) create() error {
	draft := v.dir.Inventory() + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := bolt.Open(draft, 0o600, &bolt.Options{NoSync: !v.durable, NoGrowSync: !v.durable})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{entriesBucket, queuesBucket, sizesBucket, bareBucket, numbersBucket, doomedBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return nil
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, v.dir.Inventory()); err != nil {
		return err
	}
	if v.durable {
		if err := disk.Sync(v.dir.Root); err != nil {
			return err
		}
	}
	return v.open()
}

// view calls read, unless there is no file yet.
func (v *Inventory) view(read func(index) error) error {
	db := v.db.Load()
	if db == nil {
		return nil
	}
	return v.guarded(db, func() error { return db.View(func(tx *bolt.Tx) error { return read(index{tx}) }) })
}

// update commits all that change does, or nothing. The caller holds mu.
func (v *Inventory) update(change func(index) error) error {
	if v.closed {
		return os.ErrClosed
	}
	if v.db.Load() == nil {
		if err := v.create(); err != nil {
			return err
		}
	}
	db := v.db.Load()
	if db == nil {
		return errDamaged // A reader has set even the new file aside.
	}
	return v.guarded(db, func() error { return db.Update(func(tx *bolt.Tx) error { return change(index{tx}) }) })
}

// bucket returns a bucket whose pages are filled well, since keys mostly arrive in order.
func (x index) bucket(name []byte) *bolt.Bucket {
	b := x.Bucket(name)
	b.FillPercent = 0.9
	return b
}

func (x index) entries() *bolt.Bucket { return x.bucket(entriesBucket) }

func (x index) get(id structs.AllocationID) (*Entry, error) {
	value := x.entries().Get(idKey(id))
	if value == nil {
		return nil, nil
	}
	return decodeEntry(value)
}

func decodeEntry(value []byte) (*Entry, error) {
	entry := new(Entry)
	if err := codec.NewDecoderBytes(value, msgpack.Strict).Decode(entry); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return entry, nil
}

// replace puts an entry in the place of its old value. Either may be nil.
func (x index) replace(old, entry *Entry) error {
	if old != nil {
		if err := x.list(old, -1); err != nil {
			return err
		}
	}
	if entry == nil {
		return nil
	}
	return x.list(entry, 1)
}

// list puts an entry in every bucket, or with a sign of -1 takes it out of them.
func (x index) list(entry *Entry, sign int64) error {
	set := func(bucket, key, value []byte) error {
		if sign < 0 {
			return x.bucket(bucket).Delete(key)
		}
		return x.bucket(bucket).Put(key, value)
	}
	var value []byte
	codec.NewEncoderBytes(&value, msgpack.Strict).MustEncode(entry)
	err := set(entriesBucket, idKey(entry.ID), value)
	bare := true
	for kind := range kinds {
		if size := entry.Parts[kind].Bytes; size > 0 {
			bare = false
			err = errors.Join(err, set(queuesBucket, queueKey(entry, kind), encodeNumber(size)), x.add(sizesBucket, queuePrefix(entry.Namespace, kind), sign*size))
		}
	}
	if bare {
		err = errors.Join(err, set(bareBucket, idKey(entry.ID), []byte{}), x.add(numbersBucket, bareKey, sign))
	}
	return err
}

// dropBare drops the oldest entries that have no files, until at most limit are left.
func (x index) dropBare(limit int) error {
	var oldest []structs.AllocationID
	excess := int(x.number(bareKey)) - limit
	c := x.Bucket(bareBucket).Cursor()
	for key, _ := c.First(); key != nil && len(oldest) < excess; key, _ = c.Next() {
		oldest = append(oldest, idOf(key))
	}
	for _, id := range oldest {
		entry, err := x.get(id)
		if err := errors.Join(err, x.replace(entry, nil), x.add(numbersBucket, droppedKey, max(int64(id)-x.number(droppedKey), 0))); err != nil {
			return err
		}
	}
	return nil
}

func (x index) number(key []byte) int64 { return decodeNumber(x.Bucket(numbersBucket).Get(key)) }

// add changes a number. One that is zero has no key.
func (x index) add(bucket, key []byte, change int64) error {
	b := x.Bucket(bucket)
	if sum := decodeNumber(b.Get(key)) + change; sum != 0 {
		return b.Put(key, encodeNumber(sum))
	}
	return b.Delete(key)
}

func encodeNumber(n int64) []byte { return binary.AppendVarint(nil, n) }

func decodeNumber(value []byte) int64 {
	n, _ := binary.Varint(value)
	return n
}

const idBytes = 8

func idKey(id structs.AllocationID) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

// idOf returns the ID with which a key ends.
func idOf(key []byte) structs.AllocationID {
	return structs.AllocationID(binary.BigEndian.Uint64(key[len(key)-idBytes:]))
}

// The ranks in a queue. A folder that could never fit goes first, or it would push out all the others and then go too.
const (
	rankOversized byte = iota
	rankSucceeded
	rankFailed
)

func queuePrefix(namespace string, kind Kind) []byte {
	return slices.Concat([]byte{byte(kind)}, []byte(namespace), []byte{0})
}

func parseQueuePrefix(prefix []byte) (namespace string, _ Kind) {
	return string(prefix[1 : len(prefix)-1]), Kind(prefix[0])
}

// queueKey is the queue's prefix, the rank, the time of the task's end and the ID.
func queueKey(entry *Entry, kind Kind) []byte {
	rank := rankSucceeded
	if entry.Parts[kind].Oversized {
		rank = rankOversized
	} else if entry.Failed {
		rank = rankFailed
	}
	return slices.Concat(queuePrefix(entry.Namespace, kind), []byte{rank}, binary.BigEndian.AppendUint64(nil, uint64(entry.Ended)), idKey(entry.ID))
}
