// Package artifact moves artifacts' bytes on a node: from their source to a task's path, and from a task to their place.
// Everything is streamed. An input is put together aside, and is moved to its path only once it is whole and checked.
package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Store is a node's artifacts. All that it keeps is on disk, so the agent and the supervisor may each have one.
type Store struct {
	dir      string
	patience time.Duration
	// layouts has a *layout for each read of S3 that is under way.
	layouts sync.Map
}

// Open returns the store in a client's data folder. It touches nothing until it is used.
func Open(clientDataDir string) *Store {
	return &Store{dir: filepath.Join(clientDataDir, "artifacts"), patience: msg.ArtifactPatience}
}

// Delete removes an artifact from the node or from S3. One that is not there is no error.
func (s *Store) Delete(ctx context.Context, order structs.ArtifactOrder) error {
	switch {
	case order.Held != nil:
		return s.deleteHeld(order.Held)
	case order.S3 != nil:
		return s.deleteS3(ctx, &order)
	default:
		return fmt.Errorf("an artifact in %s cannot be deleted", kind(&order.Place))
	}
}

// kind names a place as YAML does.
func kind(place *structs.Place) string {
	switch {
	case place.Held != nil:
		return "a node's own store"
	case place.Raw != nil:
		return "raw"
	case place.HTTP != nil:
		return "http"
	case place.Git != nil:
		return "git"
	case place.S3 != nil:
		return "s3"
	default:
		return "no location"
	}
}

// absentError is a source's word that there is no such artifact, which an optional input puts up with.
type absentError struct{ what string }

func (e *absentError) Error() string { return "no such artifact: " + e.what }

func absentf(format string, args ...any) error { return &absentError{fmt.Sprintf(format, args...)} }

func isAbsent(err error) bool {
	_, absent := errors.AsType[*absentError](err)
	return absent
}

// failure says what was being done to an artifact.
func failure(doing, name string, err error) error {
	return driver.FileError(fmt.Sprintf("%s the artifact %q", doing, name), err)
}

// interruptible is a reader that fails once its context has ended.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.Reader.Read(p)
}
