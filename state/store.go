// Package state holds the replicated rows in memory. A Store changes only by whole plans; a View reads
// one instant of it; a Draft collects the changes that become the next plan.
package state

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weirflow/weir/structs"
)

// ErrStalePlan rejects a plan that was made from another state than the current one.
var ErrStalePlan = errors.New("the plan does not follow the current state")

// Store is one server's state. One goroutine writes it, and any number read it.
type Store struct {
	current atomic.Pointer[View]
	// own are the writer's trees, of which each view has clones. Cloning writes to a tree, so no reader may have these.
	own tables
}

// NewStore returns the state of an empty cluster.
func NewStore() *Store {
	s := &Store{}
	s.publish(blankWriter())
	return s
}

// View returns the state as it is now. Later plans do not change it.
func (s *Store) View() *View { return s.current.Load() }

// Apply puts and deletes the plan's rows and bumps its versions, all or nothing.
func (s *Store) Apply(plan *structs.Plan) error {
	view := s.View()
	if at := view.Cluster().Index; at != plan.Follows {
		return fmt.Errorf("%w: it follows %d, and the state is at %d", ErrStalePlan, plan.Follows, at)
	}
	for _, key := range plan.Deletes {
		if !key.Table.Valid() {
			return fmt.Errorf("the plan deletes from table %d, which does not exist", key.Table)
		}
	}
	w := &writer{tables: s.own, next: *view}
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
	s.publish(w)
	return nil
}

// Restore replaces the whole state by the rows that load puts, and ends the waits of all earlier views.
// If load fails, nothing changes.
func (s *Store) Restore(load func(put func(structs.Row)) error) error {
	w := blankWriter()
	if err := load(w.put); err != nil {
		return err
	}
	w.wake = append(w.wake, s.View().replaced)
	s.publish(w)
	return nil
}

// publish wakes watchers only once they can see what has changed.
func (s *Store) publish(w *writer) {
	next := new(w.next)
	for table, written := range w.written {
		if written || next.tables[table] == nil {
			next.tables[table] = w.tables[table].Clone()
		}
	}
	if w.created {
		w.wake, next.created = append(w.wake, next.created), make(chan struct{})
	}
	next.Reader, s.own = Reader{&next.tables}, w.tables
	s.current.Store(next)
	for _, watched := range w.wake {
		close(watched)
	}
}

// writer prepares the next view.
type writer struct {
	tables  tables
	written [len(structs.Tables)]bool
	next    View
	// wake are the channels to close, and created is set if a scope has got its first version row.
	wake    []chan struct{}
	created bool
}

func blankWriter() *writer {
	return &writer{tables: newTables(), next: View{created: make(chan struct{}), replaced: make(chan struct{})}}
}

func (w *writer) put(row structs.Row) {
	table, e := row.Table(), entry{key: row.Key(), row: row}
	if table == structs.TableVersions {
		e.changed = make(chan struct{})
	}
	old, existed := w.tables[table].ReplaceOrInsert(e)
	w.created = w.created || (e.changed != nil && !existed)
	w.next.census.count(row, 1)
	w.forget(table, old)
}

func (w *writer) delete(table structs.Table, key string) {
	old, _ := w.tables[table].Delete(entry{key: key})
	w.forget(table, old)
}

// forget follows each write. old is what was there, and is zero if nothing was.
func (w *writer) forget(table structs.Table, old entry) {
	w.written[table] = true
	w.next.census.count(old.row, -1)
	if old.changed != nil {
		w.wake = append(w.wake, old.changed)
	}
}
