package state

import (
	"fmt"
	"iter"
	"strings"

	"github.com/hashicorp/go-memdb"

	"github.com/weirflow/weir/structs"
)

// View is the state at one index. It is safe for concurrent use.
type View struct {
	Reader
	txn      *memdb.Txn
	replaced <-chan struct{}
}

// Watch is a scope's index in a view. One of its channels closes when that index may have changed.
type Watch struct {
	Index structs.Index
	// Changed follows the scope's own version row, present or not.
	Changed <-chan struct{}
	// Deleted follows the last deletion. It is nil unless the scope has no version row.
	Deleted <-chan struct{}
	// Replaced closes when a snapshot is restored.
	Replaced <-chan struct{}
}

// Watch takes the index and the channels from the same rows of the same view, so that they cannot disagree.
func (v *View) Watch(scope structs.Scope) Watch {
	w := Watch{Replaced: v.replaced}
	w.Index, w.Changed = v.version(scope)
	if w.Index == 0 {
		w.Index, w.Deleted = v.version(structs.ScopeDeletions)
	}
	w.Index = max(w.Index, structs.FirstIndex)
	return w
}

func (v *View) version(scope structs.Scope) (structs.Index, <-chan struct{}) {
	changed, row, err := v.txn.FirstWatch(structs.TableVersions.String(), keyIndex, versionKey(scope))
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

// snapshot is the source of a transaction's rows.
type snapshot struct{ txn *memdb.Txn }

func (s snapshot) Get(table structs.Table, key string) structs.Row {
	object, err := s.txn.First(table.String(), keyIndex, key)
	mustFitSchema(err)
	row, _ := object.(structs.Row)
	return row
}

func (s snapshot) Scan(table structs.Table, prefix, start string) iter.Seq2[string, structs.Row] {
	return func(yield func(string, structs.Row) bool) {
		rows, err := s.txn.LowerBound(table.String(), keyIndex, max(prefix, start))
		mustFitSchema(err)
		for {
			row, ok := rows.Next().(structs.Row)
			if !ok {
				return
			}
			if key := row.Key(); !strings.HasPrefix(key, prefix) || !yield(key, row) {
				return
			}
		}
	}
}

// mustFitSchema guards the calls of memdb that fail only if the schema is invalid, or lacks a table or an index.
func mustFitSchema(err error) {
	if err != nil {
		panic(fmt.Sprintf("state: %v", err))
	}
}
