package docker

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
)

// exportInPieces is Export for Podman, whose tarball of a folder has nothing of what is mounted in it.
func (s *sandbox) exportInPieces(name, top string) (io.ReadCloser, error) {
	mounts, err := s.mounts()
	if err != nil {
		return nil, s.driver.failure("looking at the container", err)
	}
	place, err := s.followLinks(driver.Resolve(s.dir, name), mounts)
	if errors.Is(err, syscall.ELOOP) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	} else if err != nil {
		return nil, s.driver.failure("reading from the container", err)
	}
	first, err := s.piece(place, mounts)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, &fs.PathError{Op: "open", Path: name, Err: failed.Err}
	} else if err != nil {
		return nil, err
	}
	// inner has the mounts below place, each by its path from there.
	var inner, omitted []string
	for _, mount := range mounts {
		if mount.Path != place && liesIn(mount.Path, place) {
			below := strings.TrimPrefix(mount.Path, place)
			inner, omitted = append(inner, below), append(omitted, top+below)
		}
	}
	return driver.WriteTarball(func(to *tar.Writer) error {
		defer first.Close()
		err := copyAs(to, first, top, omitted)
		for i := 0; err == nil && i < len(inner); i++ {
			var next io.ReadCloser
			next, err = s.piece(place+inner[i], mounts)
			if err == nil {
				err = errors.Join(copyAs(to, next, top+inner[i], omitted[i+1:]), next.Close())
			}
		}
		return err
	}), nil
}

// mounts returns all that is mounted in the container, each before those that lie in it.
func (s *sandbox) mounts() ([]driver.Bind, error) {
	found, err := s.driver.inspect(s.id)
	var all []driver.Bind
	for _, mount := range found.Mounts {
		all = append(all, driver.Bind{Host: mount.Source, Path: mount.Destination})
	}
	slices.SortFunc(all, func(a, b driver.Bind) int { return strings.Compare(a.Path, b.Path) })
	return all, err
}

// piece is the tarball of a path without links. Podman fails to make one of a file that is mounted by itself.
func (s *sandbox) piece(place string, mounts []driver.Bind) (io.ReadCloser, error) {
	if i := slices.IndexFunc(mounts, func(mount driver.Bind) bool { return mount.Path == place }); i >= 0 {
		if info, err := os.Lstat(mounts[i].Host); err == nil && !info.IsDir() {
			return driver.Tarball(mounts[i].Host, openWithoutLinks)
		}
	}
	found, err := s.fetch(place)
	return found.Content, err
}

// openWithoutLinks opens the source of a mount. It had no links at the start, and a task may since have put one in a subPath's way.
func openWithoutLinks(host string) (*os.File, error) {
	at, err := unix.Open("/", driver.OutputFlags, 0)
	for name := range strings.SplitSeq(strings.TrimPrefix(host, "/"), "/") {
		if err != nil {
			break
		}
		folder := at
		at, err = unix.Openat(folder, name, driver.OutputFlags|unix.O_NOFOLLOW, 0)
		_ = unix.Close(folder) // only read
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: host, Err: err}
	}
	return os.NewFile(uintptr(at), host), nil
}
