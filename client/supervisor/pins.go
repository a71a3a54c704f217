package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/client/driver"
)

// An engine takes a mount's source by name, and follows any link that a task has put there by then.
// A pin is a mount of the checked subPath under a name that no task can change.
// Pins lie apart from the tasks' files and are never removed recursively, which would empty a claim.

func (f *files) pins() string { return filepath.Join(f.dir.pins(), f.id.String()) }

// pin returns the name by which an engine is to find a path. It is the path itself if no pin can be had.
func (f *files) pin(path, engine string) (string, error) {
	peer, ok := pinsReach(engine)
	if !ok {
		return path, nil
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
	point, err := makePinPoint(f.pins(), info.IsDir())
	if err != nil {
		return "", err
	}
	switch err := mountPin(source, point); {
	case errors.Is(err, fs.ErrPermission):
		return path, nil
	case err != nil:
		return "", err
	}
	// An engine in another mount namespace would mount the empty point instead.
	if seen, err := os.Stat(peer + point); err != nil || !os.SameFile(seen, info) {
		return path, nil //nolint:nilerr // what the engine cannot see is no use, and no fault
	}
	return point, nil
}

func makePinPoint(dir string, isFolder bool) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if dir = driver.RealPath(dir); isFolder {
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
		unmountPin(point)
		err = errors.Join(err, os.Remove(point))
	}
	return errors.Join(err, os.Remove(dir))
}
