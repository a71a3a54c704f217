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

// An engine takes a mount's source by name, and follows any link that a task has put there by then.
// A pin is a mount of the checked path under a name that no task can change.
// Pins lie apart from the tasks' files and are never removed recursively, which would empty a claim.

func (f *files) pins() string { return filepath.Join(f.dir.Pins(), f.id.String()) }

// Pins of hostPaths lie outside the data folder, whose removal must never empty one, and in which the docker driver changes permissions.
// A task's pins have a link to the folder of those.
const (
	hostPinsPrefix = "/run/weir-pins-"
	hostPinsLink   = "host"
)

// hostPins returns the folder for the task's pins of hostPaths, or nothing if there can be none.
func (f *files) hostPins() string {
	link := filepath.Join(f.pins(), hostPinsLink)
	// The link comes first, so that the next supervisor finds whatever this one leaves.
	_ = os.Symlink(hostPinsPrefix+rand.Text(), link) // another of the task's containers may have made it
	dir, err := os.Readlink(link)
	if err != nil || os.MkdirAll(dir, 0o700) != nil {
		return ""
	}
	return dir
}

// pin returns the name by which an engine is to find a path, or nothing if no pin can be had.
func (f *files) pin(path string, foreign bool, engine string) (string, error) {
	peer, ok := pinsReach(engine)
	if !ok {
		return "", nil
	}
	dir := f.pins()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if foreign {
		dir = f.hostPins()
	}
	if dir == "" {
		return "", nil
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
	switch err := mountPin(source, point); {
	case errors.Is(err, fs.ErrPermission):
		return "", nil
	case err != nil:
		return "", err
	}
	// An engine in another mount namespace would mount the empty point instead.
	if seen, err := os.Stat(peer + point); err != nil || !os.SameFile(seen, info) {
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

// removePins removes the folder of one task's pins.
func removePins(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		point := filepath.Join(dir, entry.Name())
		if target, _ := os.Readlink(point); strings.HasPrefix(target, hostPinsPrefix) {
			if failed := removePins(target); failed != nil {
				err = errors.Join(err, failed)
				continue
			}
		} else {
			unmountPin(point)
		}
		err = errors.Join(err, os.Remove(point))
	}
	return errors.Join(err, os.Remove(dir))
}
