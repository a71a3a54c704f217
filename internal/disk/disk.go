// Package disk writes files so that they survive a loss of power, and tells a full disk from other failures.
package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// IsFull reports whether err comes from a full disk, a spent quota or a limit on the size of files.
// It also compares the message, because bolt keeps only the text of an error in growing its file.
func IsFull(err error) bool {
	return err != nil && slices.ContainsFunc([]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}, func(full error) bool {
		return errors.Is(err, full) || strings.HasSuffix(err.Error(), full.Error())
	})
}

// WriteFile replaces a file atomically: after a crash, path has either the old content or the new. Only the owner can read it.
func WriteFile(path string, data []byte) error {
	return WriteWith(path, func(file io.Writer) error {
		_, err := file.Write(data)
		return err
	})
}

// WriteWith is WriteFile for content that write produces. If write fails, path stays as it was.
func WriteWith(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it exists and is not a plain file")
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	err = write(draft)
	if err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// Sync flushes a file or a folder. Syncing a folder makes the creation or renaming of its files durable.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
