package supervisor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/structs"
)

// record is what is known of an allocation, from just before its launch until the servers confirm its end.
type record struct {
	Report structs.AllocationReport
	// Marker and Handle find the processes of its first container if this supervisor dies, and Others those of the rest.
	Marker string
	Handle string
	Others []trail
	// Resume is set if a later supervisor can carry on with the task.
	Resume *resumption
}

// trail finds a container's processes.
type trail struct{ Marker, Handle string }

func (r *record) trails() []trail {
	return append([]trail{{r.Marker, r.Handle}}, r.Others...)
}

// change is one entry of the journal.
type change struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Put     *record
	Confirm []structs.AllocationID
	// Collect are those whose logs the node has removed of its own accord.
	Collect []structs.AllocationID
	Forget  []structs.AllocationID
}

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
	if l.journal, err = journal.Create(path, durable, l.snapshot()); err != nil && !driver.IsDiskFull(err) {
		return nil, err
	}
	return l, nil
}

// readLedger returns a ledger that can be looked at but not changed.
func readLedger(path string) (*ledger, error) {
	entries, err := journal.Read(path)
	if err != nil {
		return nil, err
	}
	l := &ledger{open: map[structs.AllocationID]*record{}, confirmed: map[structs.AllocationID]bool{}}
	for _, entry := range entries {
		var c change
		if err := codec.NewDecoderBytes(entry, msgpack).Decode(&c); err != nil {
			return nil, fmt.Errorf("%s: %w: %w", path, journal.ErrCorrupt, err)
		}
		l.apply(c)
	}
	return l, nil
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

// commit makes a change. It survives this process at once, and a loss of power after the next sync.
// If the journal has failed, that is when it shows.
func (l *ledger) commit(c change) {
	l.apply(c)
	l.journal.Append(c.encode())
	l.mend()
}

// mend writes the journal anew if it has grown or failed.
func (l *ledger) mend() {
	if l.journal.WantsRewrite() {
		_ = l.journal.Rewrite(l.snapshot()) // the journal keeps the failure
	}
}

func (l *ledger) sync() error { return l.journal.Sync() }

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
	confirmed := slices.Collect(maps.Keys(l.confirmed))
	var entries [][]byte
	for ids := range slices.Chunk(confirmed, 4096) {
		entries = append(entries, change{Confirm: ids}.encode())
	}
	for ids := range slices.Chunk(slices.DeleteFunc(confirmed, func(id structs.AllocationID) bool { return !l.isCollected(id) }), 4096) {
		entries = append(entries, change{Collect: ids}.encode())
	}
	for _, r := range l.open {
		entries = append(entries, change{Put: r}.encode())
	}
	return entries
}

func (c change) encode() (entry []byte) {
	codec.NewEncoderBytes(&entry, msgpack).MustEncode(&c)
	return entry
}
