// Package state holds the replicated rows in go-memdb. A Store changes only by whole plans; a View reads
// one instant of it; a Draft collects the changes that become the next plan.
package state

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/go-memdb"

	"github.com/weirflow/weir/structs"
)

// ErrStalePlan rejects a plan that was made from another state than the current one.
var ErrStalePlan = errors.New("the plan does not follow the current state")

// Store is one server's state. One goroutine writes it, and any number read it.
type Store struct{ current atomic.Pointer[generation] }

// generation is the database between two restores.
type generation struct {
	db       *memdb.MemDB
	replaced chan struct{}
	census   atomic.Pointer[Census]
}

// NewStore returns the state of an empty cluster.
func NewStore() *Store {
	s := &Store{}
	s.current.Store(newGeneration())
	return s
}

func newGeneration() *generation {
	db, err := memdb.NewMemDB(schema())
	mustFitSchema(err)
	g := &generation{db: db, replaced: make(chan struct{})}
	g.census.Store(&Census{})
	return g
}

// View returns the state as it is now. Later plans do not change it.
func (s *Store) View() *View {
	g := s.current.Load()
	txn := g.db.Txn(false)
	return &View{Reader: Reader{snapshot{txn}}, txn: txn, replaced: g.replaced}
}

// Apply puts and deletes the plan's rows and bumps its versions, all or nothing.
func (s *Store) Apply(plan *structs.Plan) error {
	g := s.current.Load()
	txn := g.db.Txn(true)
	defer txn.Abort()
	if at := (Reader{snapshot{txn}}).Cluster().Index; at != plan.Follows {
		return fmt.Errorf("%w: it follows %d, and the state is at %d", ErrStalePlan, plan.Follows, at)
	}
	w := writer{txn: txn}
	for _, key := range plan.Deletes {
		w.delete(key.Table, key.Key)
	}
	for _, row := range plan.Puts {
		w.put(row)
	}
	for _, scope := range plan.Drops {
		w.delete(structs.TableVersions, versionKey(scope))
	}
	if len(plan.Drops) > 0 {
		w.put(&structs.Version{Scope: structs.ScopeDeletions, Index: plan.Index()})
	}
	for _, scope := range plan.Bumps {
		w.put(&structs.Version{Scope: scope, Index: plan.Index()})
	}
	if w.err != nil {
		return w.err
	}
	// Read from a view, since a read in txn would make memdb copy the path to the root again at the next write.
	census := g.census.Load().after(s.View().Reader, plan)
	txn.Commit()
	g.census.Store(census)
	return nil
}

// Restore replaces the whole state by the rows that load puts, and wakes all queries that wait on earlier views.
// If load fails, nothing changes.
func (s *Store) Restore(load func(put func(structs.Row)) error) error {
	next := newGeneration()
	w := writer{txn: next.db.Txn(true)}
	// Nobody watches the new database yet, but memdb tracks changes all the same, and slows down sharply in large transactions.
	const batch = 1024
	count := 0
	err := load(func(row structs.Row) {
		w.put(row)
		count++
		if count%batch == 0 {
			w.txn.Commit()
			w.txn = next.db.Txn(true)
		}
	})
	w.txn.Commit()
	if err := errors.Join(err, w.err); err != nil {
		return err
	}
	next.census.Store(takeCensus(Reader{snapshot{next.db.Txn(false)}}))
	close(s.current.Swap(next).replaced)
	return nil
}

// writer keeps the first error of a run of writes.
type writer struct {
	txn *memdb.Txn
	err error
}

func (w *writer) put(row structs.Row) {
	if w.err == nil {
		w.err = w.txn.Insert(row.Table().String(), row)
	}
}

func (w *writer) delete(table structs.Table, key string) {
	if w.err != nil {
		return
	}
	var row any
	row, w.err = w.txn.First(table.String(), keyIndex, key)
	if row != nil {
		w.err = w.txn.Delete(table.String(), row)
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
