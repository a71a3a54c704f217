// Package ledger is a supervisor's memory of its allocations, kept in step with a journal on disk.
//
// An allocation has a full Record from just before its start until the servers confirm its end. After that only its ID stays,
// until a clean-up, so that a repeated order never runs a task twice. Start reading at Ledger; format.go has what is stored.
package ledger

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/structs"
)

// Ledger is safe for concurrent use. A change survives the death of this process at once, and a loss of power after the next Sync.
// A change that the disk refuses is kept in memory, and Sync reports the failure.
type Ledger struct {
	journal *journal.Journal

	mu sync.Mutex
	// open has the allocations whose ends the servers have yet to confirm.
	open map[structs.AllocationID]*Record
	// confirmed has all the others. The value is true if the node has collected the allocation's log.
	confirmed map[structs.AllocationID]bool
}

// Open reads the journal at path, and starts it afresh with the same content. Unless durable, it never waits for the disk.
func Open(path string, durable bool) (*Ledger, error) {
	l, err := Read(path)
	if err != nil {
		return nil, err
	}
	l.journal, err = journal.Create(path, durable, l.snapshot())
	// A full disk must not keep the results that it holds from being reported.
	if err != nil && !disk.IsFull(err) {
		return nil, err
	}
	return l, nil
}

// Read returns a ledger that can be looked at but not changed.
func Read(path string) (*Ledger, error) {
	changes, err := readJournal(path)
	if err != nil {
		return nil, err
	}
	return replay(changes), nil
}

// IsEmpty reports whether the journal at path is missing, or can be read and holds nothing.
func IsEmpty(path string) bool {
	changes, err := readJournal(path)
	return err == nil && len(changes) == 0
}

// Clear replaces the journal at path with an empty one, which still tells older binaries of the folder's format.
func Clear(path string, durable bool) error {
	empty, err := journal.Create(path, durable, encodeJournal(nil))
	return errors.Join(err, empty.Close())
}

func replay(changes []change) *Ledger {
	l := &Ledger{open: map[structs.AllocationID]*Record{}, confirmed: map[structs.AllocationID]bool{}}
	for _, c := range changes {
		l.apply(c)
	}
	return l
}

// Get returns an allocation's record, or nil if it has none or its end has been confirmed.
func (l *Ledger) Get(id structs.AllocationID) *Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open[id]
}

// Unconfirmed returns all records.
func (l *Ledger) Unconfirmed() []*Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.open))
}

// Unfinished returns the records that have no end.
func (l *Ledger) Unfinished() []*Record {
	return slices.DeleteFunc(l.Unconfirmed(), func(r *Record) bool { return r.Report.End != nil })
}

// Knows reports whether the allocation has been recorded and not yet forgotten.
func (l *Ledger) Knows(id structs.AllocationID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, confirmed := l.confirmed[id]
	return confirmed || l.open[id] != nil
}

// IsCollected reports whether the node has removed the allocation's log of its own accord.
func (l *Ledger) IsCollected(id structs.AllocationID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.confirmed[id]
}

// Put adds or replaces a record, which the caller must not change afterwards.
// If the disk has no room for a task's end, Put adds that to the end as its error.
func (l *Ledger) Put(r *Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.commitLocked(change{Put: r})
	if end, err := r.Report.End, l.journal.Failure(); end != nil && end.Error == "" && end.ExitCode != nil && disk.IsFull(err) {
		end.Error = driver.FileError("recording the task's end", err).Error()
	}
}

// Confirm drops the records of allocations whose ends the servers have, and keeps only their IDs.
func (l *Ledger) Confirm(ids []structs.AllocationID) { l.commit(change{Confirm: ids}) }

// Collect notes that the node is removing an allocation's log of its own accord.
func (l *Ledger) Collect(id structs.AllocationID) {
	l.commit(change{Collect: []structs.AllocationID{id}})
}

// Forget drops all memory of allocations, once the servers can no longer order them.
func (l *Ledger) Forget(ids []structs.AllocationID) { l.commit(change{Forget: ids}) }

// Adopt takes in the confirmed allocations of a ledger that Read returned.
func (l *Ledger) Adopt(other *Ledger) {
	var c change
	for id, collected := range other.confirmed {
		if !l.Knows(id) {
			c.Confirm = append(c.Confirm, id)
		}
		if collected && !l.IsCollected(id) && l.Get(id) == nil {
			c.Collect = append(c.Collect, id)
		}
	}
	if len(c.Confirm)+len(c.Collect) > 0 {
		l.commit(c)
	}
}

// Sync returns once every change so far would survive a loss of power. Other methods do not wait for it.
func (l *Ledger) Sync() error { return l.journal.Sync() }

// IsFailing reports whether the disk has refused a change that has not been written since.
func (l *Ledger) IsFailing() bool { return l.journal.Failure() != nil }

// Repair tries again to write what the disk has refused.
func (l *Ledger) Repair() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rewriteIfDue()
}

// Close leaves a journal whose header counts every change, so that a later truncation shows.
// If the disk has no room for that, the old journal stays.
func (l *Ledger) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Either of these saves everything, and the journal's Close fails if neither did.
	_ = l.Sync()
	_ = l.journal.Rewrite(l.snapshot())
	return l.journal.Close()
}

func (l *Ledger) commit(c change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.commitLocked(c)
}

func (l *Ledger) commitLocked(c change) {
	l.apply(c)
	l.journal.Append(encode(c))
	l.rewriteIfDue()
}

// rewriteIfDue replaces a journal that has grown or failed with a snapshot.
func (l *Ledger) rewriteIfDue() {
	if l.journal.WantsRewrite() {
		_ = l.journal.Rewrite(l.snapshot()) // The journal keeps the failure.
	}
}

func (l *Ledger) apply(c change) {
	if c.Put != nil {
		l.open[c.Put.Report.ID] = c.Put
	}
	for _, id := range c.Confirm {
		delete(l.open, id)
		collected := l.confirmed[id] // A repeated confirmation keeps the value.
		l.confirmed[id] = collected
	}
	for _, id := range c.Collect {
		l.confirmed[id] = true
	}
	for _, id := range c.Forget {
		delete(l.open, id)
		delete(l.confirmed, id)
	}
}

// snapshot returns the entries of a journal that holds the present state.
func (l *Ledger) snapshot() [][]byte {
	const idsPerChange = 4096
	confirmed := slices.Collect(maps.Keys(l.confirmed))
	collected := slices.DeleteFunc(slices.Clone(confirmed), func(id structs.AllocationID) bool { return !l.confirmed[id] })
	var changes []change
	for ids := range slices.Chunk(confirmed, idsPerChange) {
		changes = append(changes, change{Confirm: ids})
	}
	for ids := range slices.Chunk(collected, idsPerChange) {
		changes = append(changes, change{Collect: ids})
	}
	for _, r := range l.open {
		changes = append(changes, change{Put: r})
	}
	return encodeJournal(changes)
}
