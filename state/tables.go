package state

import (
	"iter"

	"github.com/google/btree"

	"github.com/weirflow/weir/structs"
)

// degree is small because a plan copies each node that it writes.
const degree = 12

// entry is a row under its key.
type entry struct {
	key string
	row structs.Row
	// changed closes when a version row is replaced or deleted. Other rows have none.
	changed chan struct{}
}

// tables are copy-on-write B-trees. One that a view holds is never written again.
type tables [len(structs.Tables)]*btree.BTreeG[entry]

func newTables() (t tables) {
	for i := range t {
		t[i] = btree.NewG(degree, func(a, b entry) bool { return a.key < b.key })
	}
	return t
}

func (t *tables) get(table structs.Table, key string) structs.Row {
	e, _ := t[table].Get(entry{key: key})
	return e.row
}

func (t *tables) from(table structs.Table, start string) iter.Seq2[string, structs.Row] {
	return func(yield func(string, structs.Row) bool) {
		t[table].AscendGreaterOrEqual(entry{key: start}, func(e entry) bool { return yield(e.key, e.row) })
	}
}
