// Package journal is an append-only file of checksummed records, with group commit.
// Its owner keeps it bounded by rewriting it from time to time with only what still matters. frame.go describes the format.
package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/weirflow/weir/internal/disk"
)

const (
	// reserveBytes of zeros are written ahead of the records, so that most syncs have no new file size to commit.
	reserveBytes = 128 << 10
	// slackBytes keeps a small journal from being rewritten often.
	slackBytes = 1 << 20
)

// Journal is an open journal. It is safe for concurrent use.
type Journal struct {
	path    string
	durable bool

	syncMu sync.Mutex // held while syncing or replacing the file; taken before mu

	mu            sync.Mutex
	file          *os.File
	end           int64 // the end of the last record
	synced        onDisk
	size          int64  // the file's size
	rewrittenEnd  int64  // the value of end after the last rewrite
	appends       uint64 // how many records were ever appended
	syncedAppends uint64 // how many appends are on disk; unlike synced, it carries across rewrites
	failure       error  // after a failed write or sync, nothing is trusted until a rewrite
}

// Create replaces the journal at path with one that holds the records. Unless durable, it never waits for the disk.
// With an error, the file is as it was, and the journal has failed until it is rewritten.
func Create(path string, durable bool, records [][]byte) (*Journal, error) {
	j := &Journal{path: path, durable: durable}
	return j, j.Rewrite(records)
}

// ErrNotRewritten is the Failure of a journal from OpenLazily.
var ErrNotRewritten = errors.New("the journal has not been rewritten since it was read")

// OpenLazily returns a journal that leaves the file at path as it is, and takes no records, until the first Rewrite.
// It syncs the file, since a process that was killed may have left records that can be read and yet are not on disk.
func OpenLazily(path string) (*Journal, error) {
	return &Journal{path: path, durable: true, failure: ErrNotRewritten}, disk.Sync(path)
}

// Append adds a record, which from then on survives the death of this process. Sync reports any failure.
func (j *Journal) Append(record []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.appends++
	j.failure = j.reserve(len(record))
	if j.failure != nil {
		return
	}
	frame := appendFrame(nil, record, j.synced)
	_, j.failure = j.file.WriteAt(frame, j.end)
	j.end += int64(len(frame))
}

// Reserve takes the room for a record of n bytes, so that a full disk shows before anything depends on the record.
// A failure leaves the journal as it was.
func (j *Journal) Reserve(n int) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.reserve(n)
}

func (j *Journal) reserve(n int) error {
	end := j.end + headerBytes + int64(n)
	if j.failure != nil || end <= j.size {
		return j.failure
	}
	if _, err := j.file.WriteAt(make([]byte, end+reserveBytes-j.size), j.size); err != nil {
		_ = j.file.Truncate(j.size) // This gives back the part that was written.
		// The error names the temporary file that this one was created as, so it gets the real path.
		return &os.PathError{Op: "write", Path: j.path, Err: errors.Unwrap(err)}
	}
	j.size = end + reserveBytes
	return nil
}

// Sync returns once every record appended so far would survive a loss of power. Concurrent callers share one sync.
func (j *Journal) Sync() error {
	j.mu.Lock()
	wanted := j.appends
	j.mu.Unlock()

	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.syncedAppends >= wanted {
		return nil
	}
	if j.failure != nil {
		return j.failure
	}
	appends, written := j.appends, onDisk{j.end, j.size}
	if j.durable {
		j.mu.Unlock()
		err := syncData(j.file)
		j.mu.Lock()
		if err != nil {
			j.failure = fmt.Errorf("sync %s: %w", j.path, err)
			return j.failure
		}
	}
	j.syncedAppends, j.synced = appends, written
	return nil
}

// Failure is why the journal takes no records, or nil.
func (j *Journal) Failure() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failure
}

// WantsRewrite reports whether the journal has doubled since it was last rewritten, or has failed.
func (j *Journal) WantsRewrite() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failure != nil || j.end > 2*j.rewrittenEnd+slackBytes
}

// Rewrite atomically replaces the journal's content. The new records must hold all that is still needed of the old ones.
func (j *Journal) Rewrite(records [][]byte) error {
	content := encodeFile(records)
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	file, err := j.replace(content)
	if err != nil {
		j.failure = err
		return err
	}
	if j.file != nil {
		_ = j.file.Close() // it has been replaced
	}
	size := int64(len(content))
	j.file, j.failure = file, nil
	j.end, j.size, j.rewrittenEnd = size, size, size
	j.synced, j.syncedAppends = onDisk{size, size}, j.appends
	return nil
}

// replace writes content to a new file, and renames that over the journal. It returns the file, still open.
func (j *Journal) replace(content []byte) (*os.File, error) {
	draft := j.path + ".new"
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = file.Write(content)
	if err == nil && j.durable {
		err = file.Sync()
	}
	if err == nil {
		err = os.Rename(draft, j.path)
	}
	if err == nil && j.durable {
		err = disk.Sync(filepath.Dir(j.path))
	}
	if err != nil {
		_ = os.Remove(draft) // it may have been renamed
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (j *Journal) Close() error {
	err := j.Sync()
	if j.file == nil {
		return err
	}
	j.Append(nil) // This empty frame records that all before it are on disk.
	return errors.Join(err, j.file.Close())
}
