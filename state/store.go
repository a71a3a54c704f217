// Package state holds the replicated rows, in go-memdb and on a disk (tiers.go). A Store changes only by whole plans; a View reads
// one instant of it; a Draft collects the changes that become the next plan.
package state

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-memdb"

	"github.com/weirflow/weir/structs"
)

// ErrStalePlan rejects a plan that was made from another state than the current one.
var ErrStalePlan = errors.New("the plan does not follow the current state")

// Store is one server's state. It is safe for concurrent use, and reads never wait for writes.
type Store struct {
	openDisk OpenDisk
	view     atomic.Pointer[View]
	overfull chan struct{}

	// mu guards generation, and so orders the writes.
	mu sync.Mutex
	*generation
}

// generation is the database between two restores.
type generation struct {
	db *memdb.MemDB
	// disk is nil in a store that is all in memory.
	disk     Disk
	recent   recentWorkflows
	replaced chan struct{}
}

// NewStore returns the state of an empty cluster, all in memory.
func NewStore() *Store {
	s := &Store{generation: newGeneration(), overfull: make(chan struct{}, 1)}
	s.publish(s.db.Txn(false), Census{})
	return s
}

// UseDisk gives an empty store its lower tier. Somebody must then call Spill whenever Overfull signals.
func (s *Store) UseDisk(open OpenDisk) error {
	s.openDisk = open
	return s.Restore(func(func(structs.Row)) error { return nil })
}

func newGeneration() *generation {
	db, err := memdb.NewMemDB(schema())
	mustFitSchema(err)
	return &generation{db: db, replaced: make(chan struct{})}
}

// View returns the state as it is now. Later plans do not change it.
func (s *Store) View() *View { return s.view.Load() }

// publish lets readers see txn, and the disk as it is now.
func (s *Store) publish(txn *memdb.Txn, census Census) {
	t := &tiers{memory: memory{txn}}
	if s.disk != nil {
		t.disk, t.lastWorkflow = s.disk.Snapshot(), Reader{t.memory}.Cluster().LastWorkflow
	}
	s.view.Store(&View{Reader: Reader{t}, tiers: t, census: census, replaced: s.replaced})
}

// Apply puts and deletes the plan's rows and bumps its versions, all or nothing.
func (s *Store) Apply(plan *structs.Plan) (err error) {
	defer CatchDiskError(&err)
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.View()
	if at := before.Cluster().Index; at != plan.Follows {
		return fmt.Errorf("%w: it follows %d, and the state is at %d", ErrStalePlan, plan.Follows, at)
	}
	w := s.newWriter()
	remove := func(key structs.RowKey) {
		w.deleteInMemory(key)
		if before.tiers.mayBeOnDisk(key.Table, key.Key) {
			w.deletes = append(w.deletes, key)
		}
	}
	for _, key := range plan.Deletes {
		remove(key)
	}
	for _, row := range plan.Puts {
		// A header that has moved to the disk stays there, even through a retry, because other rows of its workflow are there.
		table := row.Table()
		w.put(row, isDiskTable[table] || table == structs.TableWorkflows && before.tiers.mayBeOnDisk(table, row.Key()))
	}
	for _, scope := range plan.Drops {
		remove(structs.RowKey{Table: structs.TableVersions, Key: versionKey(scope)})
	}
	if len(plan.Drops) > 0 {
		w.put(&structs.Version{Scope: structs.ScopeDeletions, Index: plan.Index()}, false)
	}
	for _, scope := range plan.Bumps {
		w.put(&structs.Version{Scope: scope, Index: plan.Index()}, false)
	}
	if err := s.commit(w, before.census.after(Reader{before.tiers.memory}, plan)); err != nil {
		return err
	}
	s.noteFinished(w.workflows)
	return nil
}

// commit makes a writer's changes, and then wakes the queries that watch them.
func (s *Store) commit(w *writer, census Census) error {
	defer w.txn.Abort()
	if err := w.writeDisk(); err != nil {
		return err
	}
	s.publish(w.txn.Snapshot(), census)
	w.txn.Commit()
	return nil
}

// writer collects one change to both tiers, and keeps its first error.
type writer struct {
	txn     *memdb.Txn
	disk    Disk
	deletes []structs.RowKey
	puts    []structs.Row
	// workflows are those that have had a row put. One may be listed several times.
	workflows []structs.WorkflowID
	err       error
}

func (g *generation) newWriter() *writer { return &writer{txn: g.db.Txn(true), disk: g.disk} }

// put puts a row in memory, or if onDisk is set and there is a disk, there.
func (w *writer) put(row structs.Row, onDisk bool) {
	if w.disk != nil && isWorkflowTable[row.Table()] {
		if id, _ := structs.OwnerOf(row.Key()); len(w.workflows) == 0 || id != w.workflows[len(w.workflows)-1] {
			w.workflows = append(w.workflows, id)
		}
	}
	if w.disk != nil && onDisk {
		w.puts = append(w.puts, row)
	} else if w.err == nil {
		w.err = w.txn.Insert(row.Table().String(), row)
	}
}

func (w *writer) deleteInMemory(key structs.RowKey) {
	if w.err != nil || w.disk != nil && isDiskTable[key.Table] {
		return
	}
	var row any
	row, w.err = w.txn.First(key.Table.String(), keyIndex, key.Key)
	if row != nil {
		w.err = w.txn.Delete(key.Table.String(), row)
	}
}

func (w *writer) writeDisk() error {
	if w.err != nil || len(w.deletes)+len(w.puts) == 0 {
		return w.err
	}
	return w.disk.Write(w.deletes, w.puts)
}
