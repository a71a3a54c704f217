package supervisor

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/structs"
)

// ledger is what the node remembers of its allocations, kept in step with the journal.
// It remembers each until a clean-up, which is what keeps a repeated order from running a task twice.
// Only sync is safe for concurrent use.
type ledger struct {
	journal *journal.Journal
	open    map[structs.AllocationID]*record
	// confirmed is true for those that are collected too.
	confirmed map[structs.AllocationID]bool
}

func openLedger(path string, durable bool) (*ledger, error) {
	l, err := readLedger(path)
	if err != nil {
		return nil, err
	}
	// On a full disk the results that it holds can still be reported.
	l.journal, err = journal.Create(path, durable, l.snapshot())
	if err != nil && !disk.IsFull(err) {
		return nil, err
	}
	return l, nil
}

// readLedger returns a ledger that can be looked at but not changed.
func readLedger(path string) (*ledger, error) {
	changes, err := readJournal(path)
	if err != nil {
		return nil, err
	}
	return replay(changes), nil
}

func replay(changes []change) *ledger {
	l := &ledger{open: map[structs.AllocationID]*record{}, confirmed: map[structs.AllocationID]bool{}}
	for _, c := range changes {
		l.apply(c)
	}
	return l
}

// unfinished returns the records that have no end.
func (l *ledger) unfinished() []*record {
	var records []*record
	for _, r := range l.open {
		if r.Report.End == nil {
			records = append(records, r)
		}
	}
	return records
}

func (l *ledger) knows(id structs.AllocationID) bool {
	_, confirmed := l.confirmed[id]
	return confirmed || l.open[id] != nil
}

func (l *ledger) isCollected(id structs.AllocationID) bool { return l.confirmed[id] }

// adopt takes in the confirmed allocations of another ledger.
func (l *ledger) adopt(other *ledger) {
	var c change
	for id, collected := range other.confirmed {
		if !l.knows(id) {
			c.Confirm = append(c.Confirm, id)
		}
		if collected && !l.isCollected(id) && l.open[id] == nil {
			c.Collect = append(c.Collect, id)
		}
	}
	if len(c.Confirm)+len(c.Collect) > 0 {
		l.commit(c)
	}
}

// commit makes a change. It survives this process at once, and a loss of power after the next sync.
// If the journal has failed, that is when it shows.
func (l *ledger) commit(c change) {
	l.apply(c)
	l.journal.Append(encode(c))
	l.mend()
}

// mend writes the journal anew if it has grown or failed.
func (l *ledger) mend() {
	if l.journal.WantsRewrite() {
		_ = l.journal.Rewrite(l.snapshot()) // the journal keeps the failure
	}
}

func (l *ledger) sync() error { return l.journal.Sync() }

// close leaves a journal whose header counts every change, so that any cut shows. Where the disk has no room for that, the old one stays.
func (l *ledger) close() error {
	_, _ = l.sync(), l.journal.Rewrite(l.snapshot()) // Close fails if both have
	return l.journal.Close()
}

func (l *ledger) apply(c change) {
	if c.Put != nil {
		l.open[c.Put.Report.ID] = c.Put
	}
	for _, id := range c.Confirm {
		delete(l.open, id)
		l.confirmed[id] = l.isCollected(id)
	}
	for _, id := range c.Collect {
		l.confirmed[id] = true
	}
	for _, id := range c.Forget {
		delete(l.open, id)
		delete(l.confirmed, id)
	}
}

func (l *ledger) snapshot() [][]byte {
	const idsPerChange = 4096
	confirmed := slices.Collect(maps.Keys(l.confirmed))
	collected := slices.DeleteFunc(slices.Clone(confirmed), func(id structs.AllocationID) bool { return !l.isCollected(id) })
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
