package task

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/weirflow/weir/client/driver"
)

// An engine takes a mount's source by name, and follows any link that a task has put there since the path was checked.
// A pin prevents that: it is a mount of the checked path under a name that no task can change.
// Pins lie apart from the tasks' files and are never removed recursively, because that would empty the mounted volume.

func (f *files) pins() string { return filepath.Join(f.dir.Pins(), f.id.String()) }

// Pins of hostPaths lie outside the data folder. Removing that folder must never empty a hostPath, and the docker driver
// changes permissions in it. The task's own folder of pins has a link, hostPinsLink, to the outside one.
const (
	hostPinsPrefix = "/run/weir-pins-"
	hostPinsLink   = "host"
)

// outsideFolder makes a private folder outside the data folder, unless the task has it already. The link of this name leads to it.
func (f *files) outsideFolder(name, prefix string) (string, error) {
	link := filepath.Join(f.pins(), name)
	// The link comes first, so that the next supervisor finds whatever this one leaves.
	_ = os.Symlink(prefix+rand.Text(), link) // Another of the task's containers may have made it.
	dir, err := os.Readlink(link)
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// pin mounts a path under a new name, and returns that. It returns "" if the engine could not use a pin, or mounting is not allowed.
func (f *files) pin(path string, isHostPath bool, engine string) (string, error) {
	engineRoot, ok := rootOfEngine(engine)
	if !ok {
		return "", nil
	}
	dir := f.pins()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if isHostPath {
		outside, err := f.outsideFolder(hostPinsLink, hostPinsPrefix)
		if err != nil {
			return "", nil
		}
		dir = outside
	}
	source, err := driver.OpenDirect(path)
	if err != nil {
		return "", err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return "", err
	}
	point, err := makePinPoint(dir, info.IsDir())
	if err != nil {
		return "", err
	}
	if err := mountPin(source, point); errors.Is(err, fs.ErrPermission) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	// An engine in another mount namespace would mount the empty point instead.
	if seen, err := os.Stat(engineRoot + point); err != nil || !os.SameFile(seen, info) {
		return "", nil
	}
	return point, nil
}

func makePinPoint(dir string, isFolder bool) (string, error) {
	dir = driver.RealPath(dir)
	if isFolder {
		return os.MkdirTemp(dir, "")
	}
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return "", err
	}
	return file.Name(), file.Close()
}

// removePins removes the folder of one task's pins, and its volumes in memory.
func removePins(dir string) error {
	err := driver.EachEntry(dir, func(point string) (err error) {
		switch target, _ := os.Readlink(point); {
		case strings.HasPrefix(target, hostPinsPrefix):
			err = removePins(target)
		case strings.HasPrefix(target, driver.MemoryPrefix()):
			err = driver.RemoveAll(target)
		default:
			unmountPin(point)
		}
		if err != nil {
			return err
		}
		return os.Remove(point)
	})
	if failed := os.Remove(dir); !errors.Is(failed, fs.ErrNotExist) {
		return errors.Join(err, failed)
	}
	return err
}
