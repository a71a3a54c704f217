package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// View is the state at one index. It is safe for concurrent use.
type View struct {
	Reader
	tables tables
	census Census
	// created closes when a scope gets its first version row, and replaced when a snapshot is restored.
	created, replaced chan struct{}
}

// Watch is a scope's index in a view, and the channels of which one closes when that index may have changed.
type Watch struct {
	Index structs.Index
	// Changed follows the scope's own version row. While there is none, it closes when any scope gets one.
	Changed <-chan struct{}
	// Deleted follows the last deletion. It is nil unless the scope has no version row.
	Deleted <-chan struct{}
	// Replaced closes when a snapshot is restored.
	Replaced <-chan struct{}
}

// Watch takes the index and the channels from the same rows of the same view, so that they cannot disagree.
func (v *View) Watch(scope structs.Scope) Watch {
	w := Watch{Replaced: v.replaced}
	if w.Index, w.Changed = v.version(scope); w.Index == 0 {
		w.Index, w.Deleted = v.version(structs.ScopeDeletions)
	}
	w.Index = max(w.Index, structs.FirstIndex)
	return w
}

func (v *View) version(scope structs.Scope) (structs.Index, <-chan struct{}) {
	if e, found := v.tables[structs.TableVersions].Get(entry{key: versionKey(scope)}); found {
		return e.row.(*structs.Version).Index, e.changed
	}
	return 0, v.created
}

func versionKey(scope structs.Scope) string { return (&structs.Version{Scope: scope}).Key() }

// Rows yields every row, by table and then by key.
func (v *View) Rows() iter.Seq[structs.Row] {
	return func(yield func(structs.Row) bool) {
		for table := structs.Table(1); table.Valid(); table++ {
			for _, row := range v.source.from(table, "") {
				if !yield(row) {
					return
				}
			}
		}
	}
}
