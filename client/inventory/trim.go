package inventory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Each namespace has a queue of logs and one of artifacts, with successes before failures and otherwise the oldest first.
// The next folder to go is the head of the larger queue of the namespace that uses most.
//
// Some artifacts cannot be evicted, because a workflow needs them or the servers are away. Other namespaces must not pay for those.
// So when the use is added up, no namespace counts for more than the largest one that can still give way. Each then keeps
// its fair share, and the budget is exceeded instead. In the same way, such artifacts count for no more than their own namespace's logs.

// slackShare is the part of the budget that a Trim frees, so that evictions come in batches.
const slackShare = 20

// Needed asks the servers which of a namespace's allocations have artifacts that must stay.
type Needed func(namespace string, ids []structs.AllocationID) ([]structs.AllocationID, error)

// Batch is the folders of one namespace and kind that were evicted together.
type Batch struct {
	Namespace string
	Kind      Kind
	IDs       []structs.AllocationID
	Bytes     int64
	Eviction
}

// Trim evicts folders if the budget is exceeded, and calls evicted for each batch. It reports whether the budget is still exceeded.
// It first completes any eviction that a crash has cut short.
// If needed fails, Trim evicts only logs, and then returns the error. One caller may trim at a time.
func (v *Inventory) Trim(ctx context.Context, needed Needed, evicted func(*Batch)) (exceeded bool, _ error) {
	unremoved := v.sweep(ctx)
	usage, err := v.Usage()
	if err != nil {
		return false, err
	}
	if usage.Used() <= usage.Budget {
		return false, unremoved
	}
	c := &chooser{Inventory: v, needed: needed, target: usage.Budget - usage.Budget/slackShare}
	used := usage.Used()
	for full := true; full && ctx.Err() == nil; {
		var batches []*Batch
		batches, full, err = c.choose()
		if err != nil {
			return true, err
		}
		for _, b := range batches {
			b.Eviction = Eviction{At: structs.TimeOf(time.Now()), Budget: usage.Budget}
			if err := v.evict(b); err != nil {
				return true, err
			}
			if len(b.IDs) > 0 {
				used -= b.Bytes
				evicted(b)
			}
		}
		unremoved = v.sweep(ctx)
	}
	return used > usage.Budget, cmp.Or(c.unanswered, unremoved)
}

// queue is a position in the folders of one namespace and kind.
type queue struct {
	Batch
	// bytes is what counts against the namespace, without the folders in Batch.
	bytes int64
	// next are folders that may go, and after is the key of the last that was read. done is set once none is left.
	next  []folder
	after []byte
	done  bool
}

type folder struct {
	id        structs.AllocationID
	bytes     int64
	oversized bool
}

// share is the queues of one namespace.
type share [kinds]queue

// queues returns the share of each namespace that has files, in the order of their names.
func (v *Inventory) queues() ([]*share, error) {
	shares := map[string]*share{}
	err := v.view(func(x index) error {
		return x.Bucket(sizesBucket).ForEach(func(prefix, size []byte) error {
			namespace, kind := parseQueuePrefix(prefix)
			if shares[namespace] == nil {
				shares[namespace] = &share{{done: true}, {done: true}}
			}
			shares[namespace][kind] = queue{Batch: Batch{Namespace: namespace, Kind: kind}, bytes: decodeNumber(size)}
			return nil
		})
	})
	var sorted []*share
	for _, namespace := range slices.Sorted(maps.Keys(shares)) {
		sorted = append(sorted, shares[namespace])
	}
	return sorted, err
}

// turn returns the queue that gives way next, or nil, and how much the namespace counts for when turns are taken.
func (s *share) turn() (*queue, int64) {
	logs, artifacts := &s[Logs], &s[Artifacts]
	switch {
	case !artifacts.done && (logs.done || artifacts.bytes >= logs.bytes):
		return artifacts, logs.bytes + artifacts.bytes
	case !logs.done:
		return logs, logs.bytes + min(artifacts.bytes, logs.bytes)
	default:
		return nil, 0
	}
}

// chooser picks the folders that one Trim evicts.
type chooser struct {
	*Inventory
	needed Needed
	target int64
	// unanswered is why the servers are not asked again.
	unanswered error
}

// choose returns the next folders to evict. full says that it stopped at limits.EvictionBatch, and that more may have to go.
func (c *chooser) choose() (batches []*Batch, full bool, _ error) {
	shares, err := c.queues()
	if err != nil {
		return nil, false, err
	}
	for chosen := 0; chosen < limits.EvictionBatch.Max; {
		q := nextQueue(shares, c.target)
		if q == nil {
			return batches, false, nil
		}
		if len(q.next) == 0 {
			if err := c.refill(q); err != nil {
				return nil, false, err
			}
			continue
		}
		if len(q.IDs) == 0 {
			batches = append(batches, &q.Batch)
		}
		q.IDs, q.bytes, q.next = append(q.IDs, q.next[0].id), q.bytes-q.next[0].bytes, q.next[1:]
		chosen++
	}
	return batches, true, nil
}

// nextQueue returns the queue whose turn it is, or nil if no more has to go or can.
func nextQueue(shares []*share, target int64) (next *queue) {
	var level, counted int64
	for _, s := range shares {
		if q, size := s.turn(); size > level {
			next, level = q, size
		}
	}
	for _, s := range shares {
		counted += min(s[Logs].bytes+s[Artifacts].bytes, level)
	}
	if counted <= target {
		return nil
	}
	return next
}

// refill reads on in a queue, and passes over the artifacts that are needed.
func (c *chooser) refill(q *queue) error {
	prefix := queuePrefix(q.Namespace, q.Kind)
	var ids []structs.AllocationID
	err := c.view(func(x index) error {
		cursor := x.Bucket(queuesBucket).Cursor()
		for key, size := cursor.Seek(slices.Concat(prefix, q.after)); bytes.HasPrefix(key, prefix) && len(ids) < limits.EvictionBatch.Max; key, size = cursor.Next() {
			q.next, ids = append(q.next, folder{idOf(key), decodeNumber(size), key[len(prefix)] == rankOversized}), append(ids, idOf(key))
			q.after = slices.Concat(key[len(prefix):], []byte{0})
		}
		return nil
	})
	q.done = len(ids) == 0
	if err != nil || q.done || q.Kind == Logs {
		return err
	}
	if c.unanswered == nil {
		var needed []structs.AllocationID
		needed, c.unanswered = c.needed(q.Namespace, ids)
		if c.unanswered == nil {
			ids = needed
		}
	}
	slices.Sort(ids)
	q.next = slices.DeleteFunc(q.next, func(f folder) bool {
		_, stays := slices.BinarySearch(ids, f.id)
		if stays && f.oversized {
			q.bytes -= f.bytes // It goes as soon as it may, so nothing else need make room for it.
		}
		return stays
	})
	q.done = c.unanswered != nil
	return nil
}

// evict records a batch's eviction, from when on no reader is given its files. It leaves out of the batch what has been cleaned up since.
func (v *Inventory) evict(b *Batch) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	chosen := b.IDs
	record := func(x index) error {
		b.IDs, b.Bytes = nil, 0
		for _, id := range chosen {
			old, err := x.get(id)
			if err != nil {
				return err
			}
			if old == nil || old.Parts[b.Kind].Bytes == 0 {
				continue
			}
			b.IDs, b.Bytes = append(b.IDs, id), b.Bytes+old.Parts[b.Kind].Bytes
			entry := *old
			entry.Parts[b.Kind] = Part{Evicted: &b.Eviction}
			if err := cmp.Or(x.replace(old, &entry), x.Bucket(doomedBucket).Put(append([]byte{byte(b.Kind)}, idKey(id)...), []byte{})); err != nil {
				return err
			}
		}
		return x.dropBare(v.bareLimit)
	}
	err := v.update(record)
	if disk.IsFull(err) {
		// Only the eviction itself can make room for its record.
		for _, id := range chosen {
			_ = os.RemoveAll(v.Folder(id, b.Kind)) // The sweep reports a failure.
		}
		err = v.update(record)
	}
	if err == nil {
		v.evicted[b.Kind].count.Add(int64(len(b.IDs)))
		v.evicted[b.Kind].bytes.Add(b.Bytes)
	}
	return err
}

// sweep removes the folders that have been evicted, until ctx ends. One that is not removed stays listed, for the next sweep.
func (v *Inventory) sweep(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	var removed [][]byte
	var failure error
	err := v.view(func(x index) error {
		return x.Bucket(doomedBucket).ForEach(func(key, _ []byte) error {
			err := os.RemoveAll(v.Folder(idOf(key), Kind(key[0])))
			if err == nil {
				removed = append(removed, bytes.Clone(key))
			}
			failure = cmp.Or(failure, err)
			return ctx.Err()
		})
	})
	if err != nil || len(removed) == 0 {
		return cmp.Or(err, failure)
	}
	// A loss of power must not bring back a folder that is no longer listed.
	for kind := range kinds {
		if v.durable {
			_ = disk.Sync(filepath.Dir(v.Folder(0, kind))) // The node may have no folder of this kind.
		}
	}
	return cmp.Or(failure, v.update(func(x index) (err error) {
		for _, key := range removed {
			err = errors.Join(err, x.Bucket(doomedBucket).Delete(key))
		}
		return err
	}))
}
