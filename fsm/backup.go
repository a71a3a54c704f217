package fsm

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"

	"github.com/weirflow/weir/internal/encryption"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// backupLevel is gzip's level for backups. Higher ones take much longer, and save little.
const backupLevel = 2

// WriteBackup writes the rows of a state of the given format as a snapshot in gzip. After a failure the gzip has no end.
func WriteBackup(to io.Writer, format int, rows iter.Seq[structs.Row], keys encryption.Keyring) (err error) {
	defer state.CatchDiskError(&err)
	out, _ := gzip.NewWriterLevel(to, backupLevel) // The level is valid.
	if _, _, err := writeRows(out, format, rows, keys); err != nil {
		return err
	}
	return out.Close()
}

// ReadBackup hands the rows of a backup to yield, by table, until that returns false.
// They may be trusted only if it has read them all without an error, since the checksums come last.
func ReadBackup(from io.Reader, keys encryption.Keyring, yield func(structs.Row) bool) error {
	source := &stoppableReader{Reader: from}
	in, err := gzip.NewReader(source)
	if err != nil {
		return errors.New("it does not begin as a backup does")
	}
	var table structs.Table
	var disorder error
	_, err = readSnapshot(in, keys, func(row structs.Row) {
		if row.Table() < table {
			disorder = corrupt("a row of the table %s follows the table %s", row.Table(), table)
		}
		table = row.Table()
		source.stopped = source.stopped || disorder != nil || !yield(row)
	})
	if source.stopped {
		return disorder
	}
	// Damaged gzip can decompress to bytes that look like a newer format, so read on to gzip's own checksum before reporting err.
	// The wrapper hides WriteTo, which does not repeat an error that Read has returned.
	if _, gzipErr := io.Copy(io.Discard, struct{ io.Reader }{in}); errors.Is(gzipErr, io.ErrUnexpectedEOF) {
		return asDamage(gzipErr)
	} else if gzipErr != nil {
		return corrupt("%v", gzipErr)
	}
	return err
}

// stoppableReader ends early once stopped is set.
type stoppableReader struct {
	io.Reader
	stopped bool
}

func (r *stoppableReader) Read(p []byte) (int, error) {
	if r.stopped {
		return 0, io.EOF
	}
	return r.Reader.Read(p)
}

// restoreBackup replaces the state by the backup whose parts earlier plans have stored. This way a restore is
// committed like any write, whereas Raft's own Restore would change the leader's state before a quorum had agreed.
func (f *FSM) restoreBackup(plan *structs.Plan) (err error) {
	defer state.CatchDiskError(&err)
	view := f.store.View()
	if view.Cluster().Index != plan.Follows {
		return state.ErrStalePlan
	}
	next, stop := iter.Pull(state.All[*structs.BackupPart](view.Reader))
	defer stop()
	in, err := gzip.NewReader(&partsReader{next: next})
	if err == nil {
		_, err = f.load(in, "")
	}
	if err != nil {
		return fmt.Errorf("loading a backup: %w", err)
	}
	// A snapshot is due at once, or each restart would load the backup again.
	f.logBytes.Add(max(minLogBytes, f.snapshotBytes.Load()))
	return nil
}

// partsReader joins the parts of a backup, and holds only one at a time.
type partsReader struct {
	next   func() (*structs.BackupPart, bool)
	unread []byte
}

func (r *partsReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		part, ok := r.next()
		if !ok {
			return 0, io.EOF
		}
		r.unread = part.Data
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
