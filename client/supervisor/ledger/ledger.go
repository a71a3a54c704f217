// Package ledger is a supervisor's memory of its allocations, kept in step with a journal on disk.
//
// An allocation has a full Record from just before its start until the servers confirm its end. After that a short Note stays,
// until the agent has put it in its inventory. Between them, they keep a repeated order from running a task twice.
// Start reading at Ledger; format.go has what is stored.
package ledger

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
)

// Ledger is safe for concurrent use. A change survives the death of this process at once, and a loss of power after the next Sync.
// A change that the disk refuses is kept in memory, and Sync reports the failure.
type Ledger struct {
	journal *journal.Journal

	mu sync.Mutex
	// open has the allocations whose ends the servers have yet to confirm.
	open map[structs.AllocationID]*Record
	// notes has the others, for as long as the agent's inventory may not be up to date on them.
	notes map[structs.AllocationID]Note
	// order is what is left of the IDs that Notes last sorted. It may have forgotten ones, and lacks newer ones.
	order []structs.AllocationID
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
	l := &Ledger{open: map[structs.AllocationID]*Record{}, notes: map[structs.AllocationID]Note{}}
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

// Knows reports whether the allocation has a record or a note, and has not been cleaned up.
func (l *Ledger) Knows(id structs.AllocationID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	note, noted := l.notes[id]
	return (noted && !note.Removed) || l.open[id] != nil
}

// Notes returns n notes, or all if there are fewer, in the order of their IDs, in which the inventory is written fastest and stays smallest.
// It sorts them again only once too few of those that it last sorted are left, so a batch costs no more when there are a million.
func (l *Ledger) Notes(n int) []Note {
	l.mu.Lock()
	defer l.mu.Unlock()
	n = min(n, len(l.notes))
	var ids []structs.AllocationID
	passed := 0
	for ; passed < len(l.order) && len(ids) < n; passed++ {
		if _, noted := l.notes[l.order[passed]]; noted {
			ids = append(ids, l.order[passed])
		}
	}
	// The forgotten ones are dropped, so that no later call passes them again.
	l.order = l.order[passed-len(ids):]
	copy(l.order, ids)
	if len(ids) < n {
		l.order = slices.Sorted(maps.Keys(l.notes))
	}
	return lists.Map(l.order[:n], func(id structs.AllocationID) Note { return l.notes[id] })
}

// Put adds or replaces a record, which the caller must not change afterwards. It keeps the Namespace of the one that it replaces.
// If the disk has no room for a task's end, Put adds that to the end as its error.
func (l *Ledger) Put(r *Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.open[r.Report.ID]; old != nil {
		r.Namespace = old.Namespace
	}
	l.commitLocked(change{Put: r})
	if end, err := r.Report.End, l.journal.Failure(); end != nil && end.Error == "" && end.ExitCode != nil && disk.IsFull(err) {
		end.Error = driver.FileError("recording the task's end", err).Error()
	}
}

// Confirm replaces the records of allocations whose ends the servers have by notes. One that has no record gets a note too.
func (l *Ledger) Confirm(ids []structs.AllocationID) { l.commit(change{Confirm: ids}) }

// Remove notes that allocations have been cleaned up, so the servers can no longer order them.
func (l *Ledger) Remove(ids []structs.AllocationID) { l.commit(change{Remove: ids}) }

// Adopt takes in the notes of another supervisor, except for allocations that this one has.
func (l *Ledger) Adopt(notes ...Note) {
	l.mu.Lock()
	defer l.mu.Unlock()
	notes = slices.DeleteFunc(notes, func(note Note) bool {
		_, noted := l.notes[note.ID]
		return noted || l.open[note.ID] != nil
	})
	for some := range slices.Chunk(notes, notesPerChange) {
		l.commitLocked(change{Notes: some})
	}
}

// Forget drops notes that the agent has put in its inventory, unless they have changed since.
func (l *Ledger) Forget(notes []Note) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var c change
	for _, note := range notes {
		if l.notes[note.ID] == note && l.open[note.ID] == nil {
			c.Forget = append(c.Forget, note.ID)
		}
	}
	l.commitLocked(c)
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
	for _, note := range c.Notes {
		l.notes[note.ID] = note
	}
	for _, id := range c.Confirm {
		// A repeated confirmation keeps what the first one said.
		if _, noted := l.notes[id]; !noted && l.open[id] != nil {
			l.notes[id] = l.open[id].Note()
		}
		l.revise(id, func(*Note) {})
	}
	for _, id := range c.Collect {
		l.revise(id, func(note *Note) { note.Collected = true })
	}
	for _, id := range c.Remove {
		l.revise(id, func(note *Note) { note.Removed = true })
	}
	for _, id := range c.Forget {
		delete(l.open, id)
		delete(l.notes, id)
	}
	if len(c.Forget) > 0 && len(l.notes) == 0 {
		l.notes, l.order = map[structs.AllocationID]Note{}, nil // A map never gives back its memory, and an upgrade may have filled it.
	}
}

// revise changes or makes an allocation's note, and drops its record.
func (l *Ledger) revise(id structs.AllocationID, edit func(*Note)) {
	note := l.notes[id]
	note.ID = id
	note.Revision++
	edit(&note)
	l.notes[id] = note
	delete(l.open, id)
}

const notesPerChange = 4096

// snapshot returns the entries of a journal that holds the present state.
func (l *Ledger) snapshot() [][]byte {
	var changes []change
	for notes := range slices.Chunk(slices.Collect(maps.Values(l.notes)), notesPerChange) {
		changes = append(changes, change{Notes: notes})
	}
	for _, r := range l.open {
		changes = append(changes, change{Put: r})
	}
	return encodeJournal(changes)
}
