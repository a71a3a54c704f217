package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// editLock is held, exclusively, to write images and names or to remove anything.
const editLock = "edit"

// lock is a lock on one byte of the file locks. It belongs to its own descriptor, so it also binds the rest of this process.
// Unlike a file for each lock, this leaves nothing to clean up.
type lock struct {
	fd   int
	span unix.Flock_t
}

func (c *Cache) openLock(name string, kind int16) (*lock, error) {
	open := func() (int, error) { return unix.Open(c.path("locks"), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600) }
	fd, err := -1, fs.ErrNotExist
	if c.isReady.Load() {
		fd, err = open()
	}
	// The folder may also have been removed meanwhile, as caches are.
	if errors.Is(err, fs.ErrNotExist) {
		if err := c.prepare(); err != nil {
			return nil, err
		}
		fd, err = open()
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: c.path("locks"), Err: err}
	}
	return &lock{fd, unix.Flock_t{Type: kind, Start: int64(xxhash.Sum64String(name) >> 2), Len: 1}}, nil
}

// take closes the lock if it fails.
func (l *lock) take(command int) error {
	for {
		err := unix.FcntlFlock(uintptr(l.fd), command, &l.span)
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			l.release()
			return fmt.Errorf("locking the folder for images: %w", os.NewSyscallError("fcntl", err))
		}
	}
}

// release unlocks before it closes, because a child that has yet to exec shares the descriptor.
func (l *lock) release() {
	l.span.Type = unix.F_UNLCK
	_ = unix.FcntlFlock(uintptr(l.fd), setLock, &l.span) // Closing unlocks too.
	_ = unix.Close(l.fd)
}

// share keeps a thing from being removed. It waits only for a removal that is under way, which is a rename.
func (c *Cache) share(name string) (*lock, error) {
	l, err := c.openLock(name, unix.F_RDLCK)
	if err != nil {
		return nil, err
	}
	return l, l.take(awaitLock)
}

// await takes an exclusive lock.
func (c *Cache) await(ctx context.Context, name string) (*lock, error) {
	l, err := c.openLock(name, unix.F_WRLCK)
	if err != nil {
		return nil, err
	}
	taken := make(chan error)
	go func() {
		err := l.take(awaitLock)
		select {
		case taken <- err:
		case <-ctx.Done():
			if err == nil {
				l.release()
			}
		}
	}()
	select {
	case err := <-taken:
		return l, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// ifUnused calls remove under the exclusive lock, unless someone needs the thing. It reports whether remove succeeded.
func (c *Cache) ifUnused(name string, remove func() error) (bool, error) {
	l, err := c.openLock(name, unix.F_WRLCK)
	if err == nil {
		err = l.take(setLock)
	}
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) && l != nil {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer l.release()
	err = remove()
	return err == nil, err
}

func (c *Cache) isUsed(name string) (bool, error) {
	l, err := c.openLock(name, unix.F_WRLCK)
	if err == nil {
		err = l.take(testLock)
	}
	if err != nil {
		return false, err
	}
	defer l.release()
	return l.span.Type != unix.F_UNLCK, nil
}
