package state

import (
	"fmt"

	"github.com/hashicorp/go-memdb"

	"github.com/weirflow/weir/structs"
)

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
