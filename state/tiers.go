package state

import (
	"iter"
	"strings"

	"github.com/weirflow/weir/structs"
)

// A store has two tiers: go-memdb, and a disk for all that grows with history. Each server decides for itself where a row is.
// Reads merge the tiers, and a row in memory hides the one on disk, so nothing above this file can tell the difference.

// Disk is the lower tier. It need not survive a crash, since a server starts from a snapshot's checkpoint and replays the log.
// Only its snapshots are used concurrently.
type Disk interface {
	// Write deletes and then puts rows, all or none.
	Write(deletes []structs.RowKey, puts []structs.Row) error
	// Snapshot returns the rows as they are now.
	Snapshot() DiskRows
	// Checkpoint makes a durable copy of the rows as they are now, and returns its folder.
	Checkpoint() (string, error)
	// Failing reports whether writes are piling up in memory, as they do on a full disk.
	Failing() bool
}

// DiskRows is a disk at one instant. Its reads are those of a Source, and may panic with a DiskError.
type DiskRows interface {
	Get(table structs.Table, key string) structs.Row
	// Scan yields each key with a function that decodes its row, and that is valid until the next key.
	Scan(table structs.Table, prefix, start string) iter.Seq2[string, func() structs.Row]
}

// DiskError is what a read of the disk panics with. It happens only while the server stops, because the disk has failed or been closed.
type DiskError struct{ Cause error }

func (e *DiskError) Error() string { return e.Cause.Error() }

func (e *DiskError) Unwrap() error { return e.Cause }

// CatchDiskError, when deferred, turns a panic with a DiskError into an error.
func CatchDiskError(err *error) {
	cause := recover()
	if failure, ok := cause.(*DiskError); ok {
		*err = failure
	} else if cause != nil {
		panic(cause)
	}
}

// OpenDisk returns a disk that starts as a copy of a checkpoint, or empty if that is "".
type OpenDisk func(checkpoint string) (Disk, error)

// workflowTables hold the rows that move to the disk with their workflow. Their keys begin with the workflow's.
// A workflow whose header is in memory has no row on disk, which spares running workflows all reads of it. So the header moves first.
var workflowTables = [...]structs.Table{
	structs.TableWorkflows, structs.TableSpecs, structs.TableSteps, structs.TableValues,
	structs.TableGlobals, structs.TableChunks, structs.TableDisposals,
}

// diskTables are always on disk. Any table in neither list is always in memory, except for the versions of workflows.
var diskTables = [...]structs.Table{
	structs.TableNames, structs.TableListings, structs.TableArchivedNames, structs.TablePostings, structs.TableZones,
	structs.TableRanks, structs.TableExpiries, structs.TableEvictions, structs.TableRequests, structs.TableBackupParts,
	structs.TableKeyedArtifacts,
	structs.TableCacheEntries, structs.TableCacheRanks, structs.TableCachePins,
}

var isWorkflowTable, isDiskTable = setOf(workflowTables[:]), setOf(diskTables[:])

func setOf(tables []structs.Table) (set [len(structs.Tables)]bool) {
	for _, table := range tables {
		set[table] = true
	}
	return set
}

// tiers is the Source of both tiers at one instant.
type tiers struct {
	memory memory
	// disk is nil in a store that is all in memory.
	disk DiskRows
	// lastWorkflow is the highest ID so far.
	lastWorkflow structs.WorkflowID
	// decoded, if set, makes every read of a row on disk return the same pointer. A draft tells unchanged rows by that.
	decoded map[structs.RowKey]structs.Row
}

// mayBeOnDisk reports whether the disk may have a row whose key has the prefix.
func (t *tiers) mayBeOnDisk(table structs.Table, prefix string) bool {
	switch {
	case t.disk == nil:
		return false
	case table == structs.TableVersions:
		return prefix == "" || strings.HasPrefix(prefix, structs.WorkflowScopes)
	case isWorkflowTable[table]:
		id, known := structs.OwnerOf(prefix)
		return !known || id != 0 && id <= t.lastWorkflow && t.memory.Get(structs.TableWorkflows, id.Key()) == nil
	}
	return isDiskTable[table]
}

func (t *tiers) Get(table structs.Table, key string) structs.Row {
	if row := t.memory.Get(table, key); row != nil || !t.mayBeOnDisk(table, key) {
		return row
	}
	return t.decodeOnce(table, key, func() structs.Row { return t.disk.Get(table, key) })
}

// decodeOnce returns a row on disk, and calls decode unless it has the row already.
func (t *tiers) decodeOnce(table structs.Table, key string, decode func() structs.Row) structs.Row {
	if t.decoded == nil {
		return decode()
	}
	at := structs.RowKey{Table: table, Key: key}
	if _, seen := t.decoded[at]; !seen {
		t.decoded[at] = decode()
	}
	return t.decoded[at]
}

func (t *tiers) Scan(table structs.Table, prefix, start string) iter.Seq2[string, structs.Row] {
	if !t.mayBeOnDisk(table, prefix) {
		return t.memory.Scan(table, prefix, start)
	}
	return func(yield func(string, structs.Row) bool) {
		next := t.memory.pull(table, prefix, start)
		upperKey, upper := next()
		for key, decode := range t.disk.Scan(table, prefix, start) {
			hidden := false
			for ; upper != nil && upperKey <= key; upperKey, upper = next() {
				hidden = upperKey == key
				if !yield(upperKey, upper) {
					return
				}
			}
			if !hidden && !yield(key, t.decodeOnce(table, key, decode)) {
				return
			}
		}
		for upper != nil && yield(upperKey, upper) {
			upperKey, upper = next()
		}
	}
}
