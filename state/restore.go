package state

import (
	"cmp"
	"errors"
	"strings"

	"github.com/weirflow/weir/structs"
)

// Restore replaces the whole state by the rows that load puts, and wakes all queries that wait on earlier views.
// Workflows' headers must come before their other rows. If load fails, nothing changes.
func (s *Store) Restore(load func(put func(structs.Row)) error) error {
	return s.RestoreCheckpoint("", load)
}

// RestoreCheckpoint is Restore for what Checkpoint returned: load puts the rows that were in memory. An empty checkpoint stands for none.
func (s *Store) RestoreCheckpoint(checkpoint string, load func(put func(structs.Row)) error) (err error) {
	defer CatchDiskError(&err)
	next := newGeneration()
	if s.openDisk != nil {
		if next.disk, err = s.openDisk(checkpoint); err != nil {
			return err
		}
	}
	w, belongsOnDisk := next.newWriter(), newTierChooser()
	// Nobody watches the new database yet, but memdb tracks changes all the same, and slows down sharply in large transactions.
	var size batch
	var inMemory []structs.WorkflowID
	flush := func() {
		err = errors.Join(err, w.writeDisk())
		w.txn.Commit()
		if checkpoint != "" {
			inMemory = append(inMemory, w.workflows...)
		}
		w, size = next.newWriter(), batch{}
	}
	loadErr := load(func(row structs.Row) {
		if err != nil {
			return
		}
		w.put(row, checkpoint == "" && belongsOnDisk(row))
		size.add(row)
		if size.full() {
			flush()
		}
	})
	flush()
	w.txn.Abort()
	if err := cmp.Or(loadErr, err); err != nil {
		return err
	}
	rows := Reader{memory{next.db.Txn(false)}}
	if checkpoint != "" && !isCheckpointAt(next.disk, rows.Cluster().Index) {
		return ErrWrongCheckpoint
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	replaced := s.replaced
	s.generation = next
	s.publish(s.db.Txn(false), takeCensus(rows))
	s.noteFinished(inMemory)
	close(replaced)
	return nil
}

// ErrWrongCheckpoint refuses a checkpoint that is not of the same instant as the rows that come with it.
var ErrWrongCheckpoint = errors.New("its history is not of the same instant as its other rows")

func isCheckpointAt(disk Disk, index structs.Index) bool {
	if disk == nil {
		return false
	}
	cluster, ok := disk.Snapshot().Get(structs.TableCluster, structs.ClusterKey).(*structs.Cluster)
	return ok && cluster.Index == index
}

// newTierChooser returns a function that says, for each row of a whole state in turn, whether it belongs on disk.
func newTierChooser() func(structs.Row) bool {
	inMemory := map[structs.WorkflowID]bool{}
	return func(row structs.Row) bool {
		switch r := row.(type) {
		case *structs.Workflow:
			if !r.IsKept() {
				inMemory[r.ID] = true
			}
		case *structs.Version:
			return strings.HasPrefix(string(r.Scope), structs.WorkflowScopes)
		}
		if isWorkflowTable[row.Table()] {
			id, _ := structs.OwnerOf(row.Key())
			return !inMemory[id]
		}
		return isDiskTable[row.Table()]
	}
}

// Checkpoint returns the state as a view of the rows in memory, and the folder of a copy of the disk. That costs little whatever
// the disk holds. Without a disk the folder is empty.
func (s *Store) Checkpoint() (inMemory *View, checkpoint string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := s.View()
	if s.disk == nil {
		return view, "", nil
	}
	// The cluster's row is never read from disk. It is there for RestoreCheckpoint to compare.
	if err := s.disk.Write(nil, []structs.Row{view.Cluster()}); err != nil {
		return nil, "", err
	}
	checkpoint, err = s.disk.Checkpoint()
	t := &tiers{memory: view.tiers.memory}
	return &View{Reader: Reader{t}, tiers: t}, checkpoint, err
}
