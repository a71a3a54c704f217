package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// View is the state at one index. It is safe for concurrent use.
type View struct {
	Reader
	tiers    *tiers
	census   Census
	replaced <-chan struct{}
}

// Watch is a scope's index in a view. One of its channels closes when that index may have changed.
type Watch struct {
	Index structs.Index
	// Changed follows the scope's own version row, present or not.
	Changed <-chan struct{}
	// Deleted follows the last deletion. It is nil while the scope has a version row in memory, whose own deletion closes Changed.
	Deleted <-chan struct{}
	// Replaced closes when a snapshot is restored.
	Replaced <-chan struct{}
}

// Watch takes the index and the channels from the same rows of the same view, so that they cannot disagree.
func (v *View) Watch(scope structs.Scope) Watch {
	w := Watch{Replaced: v.replaced}
	w.Index, w.Changed = v.versionInMemory(scope)
	if w.Index == 0 {
		w.Index, w.Deleted = v.versionInMemory(structs.ScopeDeletions)
		if onDisk := get[*structs.Version](v.Reader, versionKey(scope)); onDisk != nil {
			w.Index = onDisk.Index
		}
	}
	w.Index = max(w.Index, structs.FirstIndex)
	return w
}

func (v *View) versionInMemory(scope structs.Scope) (structs.Index, <-chan struct{}) {
	changed, row, err := v.tiers.memory.txn.FirstWatch(structs.TableVersions.String(), keyIndex, versionKey(scope))
	mustFitSchema(err)
	if version, ok := row.(*structs.Version); ok {
		return version.Index, changed
	}
	return 0, changed
}

func versionKey(scope structs.Scope) string { return (&structs.Version{Scope: scope}).Key() }

// Rows yields every row, by table and then by key.
func (v *View) Rows() iter.Seq[structs.Row] {
	return func(yield func(structs.Row) bool) {
		for table := structs.Table(1); table.Valid(); table++ {
			for _, row := range v.source.Scan(table, "", "") {
				if !yield(row) {
					return
				}
			}
		}
	}
}
