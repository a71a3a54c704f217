package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/internal/msgpack"
	"github.com/weirflow/weir/structs"
)

// formatVersion covers all of a node's folder: the journal's records, the logs, the held artifacts and the claims.
// It rises with any change that an older Weir would misread. Fields of the records are only ever added to.
// Format 2 has a journal for each slot, and an inventory.
const formatVersion = 2

// header is the journal's first entry. The others are changes.
type header struct {
	Format int
	// Changes is how many were written together with the header. A file with fewer has been cut short.
	Changes int
}

// change is one entry of the journal.
type change struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Put     *Record
	Confirm []structs.AllocationID
	// Collect are those whose logs a supervisor of format 1 has removed of its own accord.
	Collect []structs.AllocationID
	Remove  []structs.AllocationID
	Notes   []Note
	Forget  []structs.AllocationID
}

// Record is what is known of an allocation, from just before its launch until the servers confirm its end.
type Record struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Report structs.AllocationReport
	// Namespace is empty if the servers or the supervisor were of the first release.
	Namespace string
	// Containers has one entry for each container until the task has ended, the task's own first.
	Containers []Locator `codec:"Trails,omitempty"`
	// Resume is set if a later supervisor can carry on with the task.
	Resume *Resumption
}

// Note is what the agent's inventory has yet to learn of a finished allocation.
type Note struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	ID        structs.AllocationID
	Namespace string
	Failed    bool
	Ended     structs.Time
	// Collected is set if a supervisor of format 1 has removed its log, and Removed if it has been cleaned up.
	Collected, Removed bool
	// Revision rises whenever its files may have changed, so that an answer to an earlier note does not drop this one.
	Revision int
}

// Note sums up the record.
func (r *Record) Note() Note {
	note := Note{ID: r.Report.ID, Namespace: r.Namespace}
	if end := r.Report.End; end != nil {
		note.Ended, note.Failed = end.At, end.Error != "" || end.ExitCode == nil || *end.ExitCode != 0
	}
	return note
}

// Locator lets a later supervisor find a container's processes, if this one dies.
type Locator struct{ Marker, Handle string }

func encode[T header | change](value T) (entry []byte) {
	codec.NewEncoderBytes(&entry, msgpack.Strict).MustEncode(&value)
	return entry
}

func encodeJournal(changes []change) [][]byte {
	entries := [][]byte{encode(header{Format: formatVersion, Changes: len(changes)})}
	for _, c := range changes {
		entries = append(entries, encode(c))
	}
	return entries
}

var errNewerFormat = errors.New("a newer Weir wrote this data folder")

// decodeJournal fails with errNewerFormat or journal.ErrCorrupt.
func decodeJournal(entries [][]byte) ([]change, error) {
	if len(entries) == 0 {
		return nil, fmt.Errorf("%w: it has been cut short", journal.ErrCorrupt)
	}
	// The header is read leniently, since a newer one may have more fields.
	var h header
	switch err := codec.NewDecoderBytes(entries[0], msgpack.Lenient).Decode(&h); {
	case err != nil || h.Format < 1:
		return nil, fmt.Errorf("%w: it does not start with a format", journal.ErrCorrupt)
	case h.Format > formatVersion:
		return nil, fmt.Errorf("%w, in format %d, and this one reads up to format %d: run the newer one", errNewerFormat, h.Format, formatVersion)
	case h.Changes > len(entries)-1:
		return nil, fmt.Errorf("%w: it has been cut short, after %d of at least %d records", journal.ErrCorrupt, len(entries)-1, h.Changes)
	}
	changes := make([]change, len(entries)-1)
	for i, entry := range entries[1:] {
		if err := codec.NewDecoderBytes(entry, msgpack.Strict).Decode(&changes[i]); err != nil {
			return nil, fmt.Errorf("%w: record %d: %w", journal.ErrCorrupt, i+1, err)
		}
		if r := changes[i].Put; r != nil && r.Resume != nil && !r.hasOneContainer() {
			return nil, fmt.Errorf("%w: record %d lacks the container to resume", journal.ErrCorrupt, i+1)
		}
	}
	return changes, nil
}

// readJournal returns the changes at path. It never returns only some of them. A missing file is that of a new node.
func readJournal(path string) ([]change, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var changes []change
	entries, err := journal.Read(path)
	if err == nil {
		if changes, err = decodeJournal(entries); err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
	}
	if errors.Is(err, journal.ErrCorrupt) {
		err = fmt.Errorf("%w; move the file away to start without it: logs, artifacts and claims stay, "+
			"but the node's unfinished tasks end as Error or run again, and their processes are left for you to end", err)
	}
	return changes, err
}

// Resumption is what a later supervisor needs to see a started container to its end. It is stored, so it holds nothing secret.
type Resumption struct {
	// Task has only what matters once the container runs.
	Task    *structs.Task
	Binds   []driver.Bind
	Exports []string
	// Boot identifies the machine's boot. After a restart, the container's exit code is not the task's doing.
	Boot string
}

// IsResumable reports whether this supervisor can pick up the task. A daemon must be ready, since its probe is not stored.
func (r *Record) IsResumable() bool {
	return r.Resume != nil && r.Resume.Boot == process.BootID() && (!r.Resume.Task.Daemon || r.Report.Ready)
}

// hasOneContainer is true of every record with a resumption that a supervisor writes, so any other is corrupt.
func (r *Record) hasOneContainer() bool {
	task := r.Resume.Task
	return task != nil && !task.Set && task.Request == nil && len(task.Containers) == 0 && len(r.Containers) == 1
}
