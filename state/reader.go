package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// Source is rows by key, at one instant.
type Source interface {
	// Get returns nil for an absent row.
	Get(table structs.Table, key string) structs.Row
	// Scan yields in order the rows whose key has the prefix and is at least start.
	Scan(table structs.Table, prefix, start string) iter.Seq2[string, structs.Row]
}

// Reader has all typed reads, and works the same on a View and a Draft. A read of an absent row gives nil.
// Rows are shared, so never change one.
type Reader struct{ source Source }

func get[R structs.Row](r Reader, key string) R {
	var row R
	row, _ = r.source.Get(row.Table(), key).(R)
	return row
}

// scan yields the rows whose key has the prefix and is at least start.
func scan[R structs.Row](r Reader, prefix, start string) iter.Seq[R] {
	return func(yield func(R) bool) {
		var none R
		for _, row := range r.source.Scan(none.Table(), prefix, start) {
			if !yield(row.(R)) {
				return
			}
		}
	}
}

// Past returns the least key above all those that begin with key.
func Past(key string) string {
	last := len(key) - 1
	for key[last] == 0xff {
		last--
	}
	return key[:last] + string([]byte{key[last] + 1})
}

// First returns the first row of a sequence, or nil.
func First[R any](rows iter.Seq[*R]) *R {
	for row := range rows {
		return row
	}
	return nil
}

// All yields a whole table.
func All[R structs.Row](r Reader) iter.Seq[R] { return scan[R](r, "", "") }

// Owned yields a workflow's rows in a table whose keys begin with the workflow's.
func Owned[R structs.Row](r Reader, id structs.WorkflowID) iter.Seq[R] {
	return scan[R](r, id.Key(), "")
}

// After returns the first row of a table whose key has the prefix and is above the given one, or nil.
func (r Reader) After(table structs.Table, prefix, key string) structs.Row {
	for _, row := range r.source.Scan(table, prefix, key+"\x00") {
		return row
	}
	return nil
}

// Has reports whether a row with the same key exists.
func (r Reader) Has(row structs.Row) bool { return r.source.Get(row.Table(), row.Key()) != nil }

// Cluster returns the cluster's counters. It is never nil.
func (r Reader) Cluster() *structs.Cluster {
	if c := get[*structs.Cluster](r, structs.ClusterKey); c != nil {
		return c
	}
	return &structs.Cluster{Index: structs.FirstIndex}
}
