package state

import (
	"fmt"
	"iter"
	"strings"

	"github.com/hashicorp/go-memdb"

	"github.com/weirflow/weir/structs"
)

// memory is the Source of the rows in go-memdb.
type memory struct{ txn *memdb.Txn }

func (m memory) Get(table structs.Table, key string) structs.Row {
	object, err := m.txn.First(table.String(), keyIndex, key)
	mustFitSchema(err)
	row, _ := object.(structs.Row)
	return row
}

func (m memory) Scan(table structs.Table, prefix, start string) iter.Seq2[string, structs.Row] {
	return func(yield func(string, structs.Row) bool) {
		next := m.pull(table, prefix, start)
		key, row := next()
		for row != nil && yield(key, row) {
			key, row = next()
		}
	}
}

// pull returns a function that gives one row of a scan after another, and then nil.
func (m memory) pull(table structs.Table, prefix, start string) func() (string, structs.Row) {
	rows, err := m.txn.LowerBound(table.String(), keyIndex, max(prefix, start))
	mustFitSchema(err)
	return func() (string, structs.Row) {
		if row, ok := rows.Next().(structs.Row); ok {
			if key := row.Key(); strings.HasPrefix(key, prefix) {
				return key, row
			}
		}
		return "", nil
	}
}

// mustFitSchema guards the calls of memdb that fail only if the schema is invalid, or lacks a table or an index.
func mustFitSchema(err error) {
	if err != nil {
		panic(fmt.Sprintf("state: %v", err))
	}
}

// keyIndex is the only index of every table. Each further one would cost about as much again, in time and memory.
const keyIndex = "id"

func schema() *memdb.DBSchema {
	tables := map[string]*memdb.TableSchema{}
	for _, table := range structs.Tables[1:] {
		tables[table.Name] = &memdb.TableSchema{
			Name:    table.Name,
			Indexes: map[string]*memdb.IndexSchema{keyIndex: {Name: keyIndex, Unique: true, Indexer: keyIndexer{}}},
		}
	}
	return &memdb.DBSchema{Tables: tables}
}

type keyIndexer struct{}

func (keyIndexer) FromObject(object any) (bool, []byte, error) {
	row, ok := object.(structs.Row)
	if !ok {
		return false, nil, fmt.Errorf("%T is not a row", object)
	}
	return true, []byte(row.Key()), nil
}

func (keyIndexer) FromArgs(args ...any) ([]byte, error) {
	key, ok := args[0].(string)
	if !ok {
		return nil, fmt.Errorf("%T is not a key", args[0])
	}
	return []byte(key), nil
}
