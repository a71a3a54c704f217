package state

import (
	"iter"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs"
)

// Draft is a view with changes laid over it. Its reads see those changes, and Plan turns them into a plan.
// It is an overlay rather than a memdb transaction because a pass writes most rows several times,
// and must be able to take back one workflow's changes.
//
// Do not write to a draft while ranging over one of its reads.
type Draft struct {
	Reader
	base   Source
	census Census
	index  structs.Index
	tables [len(structs.Tables)]overlay
	undo   []undoEntry
	rows   int
	bytes  int
}

// overlay is the changes to one table.
type overlay struct {
	changes map[string]change
	// keys are those of changes, sorted.
	keys []string
}

// change is a row before and after the draft. Either may be nil.
type change struct {
	before, after structs.Row
	weight        int
}

// undoEntry is a key's change as it stood before one write.
type undoEntry struct {
	table         structs.Table
	key           string
	before, after structs.Row
}

// NewDraft starts the plan that will follow view.
func NewDraft(view *View) *Draft {
	base := *view.tiers
	if base.disk != nil {
		base.decoded = map[structs.RowKey]structs.Row{}
	}
	d := &Draft{base: &base, census: view.census, index: view.Cluster().Index + 1}
	d.Reader = Reader{d}
	return d
}

// Index is the index that the plan will have.
func (d *Draft) Index() structs.Index { return d.index }

// Size is the number of rows changed so far, and roughly the bytes that they take.
func (d *Draft) Size() (rows, bytes int) { return d.rows, d.bytes }

// isIndexTable marks the tables on disk whose rows follow from another, or have just been looked for. They are written without a read, which would cost more
// than the rest of a pass. So a draft must put only such a row that is absent, and delete only one that is present.
var isIndexTable = setOf([]structs.Table{
	structs.TableListings, structs.TableArchivedNames, structs.TablePostings, structs.TableRanks, structs.TableExpiries,
	structs.TableRequests, structs.TableCacheRanks, structs.TableCachePins,
})

// Put adds or replaces rows. The caller may go on changing a row, except for its key, until the next Mark, and must then put it again.
func (d *Draft) Put(rows ...structs.Row) {
	for _, row := range rows {
		d.write(row.Table(), row.Key(), nil, row)
	}
}

// Delete removes the rows with the same keys, if there are any.
func (d *Draft) Delete(rows ...structs.Row) {
	for _, row := range rows {
		d.write(row.Table(), row.Key(), row, nil)
	}
}

// write stores row under key, or deletes it if row is nil. assumed is what an index table is taken to have had there.
func (d *Draft) write(table structs.Table, key string, assumed, row structs.Row) {
	c, known := d.tables[table].changes[key]
	if !known && isIndexTable[table] {
		c.before, c.after = assumed, assumed
	} else if !known {
		c.before = d.base.Get(table, key)
		c.after = c.before
	}
	d.undo = append(d.undo, undoEntry{table, key, c.before, c.after})
	d.set(table, key, c.before, row)
}

// Mark is a point that a draft can go back to.
type Mark int

func (d *Draft) Mark() Mark { return Mark(len(d.undo)) }

// Rollback takes back every write since mark.
func (d *Draft) Rollback(mark Mark) {
	for _, entry := range slices.Backward(d.undo[mark:]) {
		d.set(entry.table, entry.key, entry.before, entry.after)
	}
	d.undo = d.undo[:mark]
}

// set records that a key changes from before to after. A change that restores the base row is forgotten.
func (d *Draft) set(table structs.Table, key string, before, after structs.Row) {
	o := &d.tables[table]
	old, known := o.changes[key]
	d.bytes -= old.weight
	if after == before {
		if known {
			delete(o.changes, key)
			at, _ := slices.BinarySearch(o.keys, key)
			o.keys = slices.Delete(o.keys, at, at+1)
			d.rows--
		}
		return
	}
	if !known {
		if o.changes == nil {
			o.changes = map[string]change{}
		}
		at, _ := slices.BinarySearch(o.keys, key)
		o.keys = slices.Insert(o.keys, at, key)
		d.rows++
	}
	c := change{before, after, Weight(after)}
	o.changes[key] = c
	d.bytes += c.weight
}

// Get implements Source.
func (d *Draft) Get(table structs.Table, key string) structs.Row {
	if c, ok := d.tables[table].changes[key]; ok {
		return c.after
	}
	return d.base.Get(table, key)
}

// Scan merges the changed rows into those of the base, in key order.
func (d *Draft) Scan(table structs.Table, prefix, start string) iter.Seq2[string, structs.Row] {
	return func(yield func(string, structs.Row) bool) {
		o := &d.tables[table]
		at, _ := slices.BinarySearch(o.keys, max(prefix, start))
		changed := o.keys[at:]
		yieldChanged := func() bool {
			key := changed[0]
			changed = changed[1:]
			row := o.changes[key].after
			return row == nil || yield(key, row)
		}
		for key, row := range d.base.Scan(table, prefix, start) {
			replaced := false
			for len(changed) > 0 && changed[0] <= key {
				replaced = changed[0] == key
				if !yieldChanged() {
					return
				}
			}
			if !replaced && !yield(key, row) {
				return
			}
		}
		for len(changed) > 0 && strings.HasPrefix(changed[0], prefix) {
			if !yieldChanged() {
				return
			}
		}
	}
}

// Plan ends the draft and returns its changes in a fixed order, or nil if there are none.
func (d *Draft) Plan() *structs.Plan {
	if d.rows == 0 {
		return nil
	}
	cluster := *d.Cluster()
	cluster.Index, cluster.NextExpiry = d.index, d.NextExpiryAt()
	d.Put(&cluster)

	plan := &structs.Plan{Follows: d.index - 1, Puts: make([]structs.Row, 0, d.rows)}
	touched := newScopeSet(d.Reader)
	for table := range d.tables {
		o := &d.tables[table]
		for _, key := range o.keys {
			c := o.changes[key]
			if c.after != nil {
				plan.Puts = append(plan.Puts, c.after)
				touched.add(c.after, false)
			} else {
				plan.Deletes = append(plan.Deletes, structs.RowKey{Table: structs.Table(table), Key: key})
				touched.add(c.before, true)
			}
		}
	}
	plan.Bumps, plan.Drops = touched.sorted()
	return plan
}
