package driver

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/weirflow/weir/structs"
)

// Mounts checks a task's mounts, and returns them with each before those that lie inside it.
func Mounts(task *structs.Task) ([]structs.Mount, error) {
	mounts := slices.Clone(task.Mounts)
	for i, mount := range mounts {
		mounts[i].Path = filepath.Clean(mount.Path)
		if !filepath.IsAbs(mount.Path) || mounts[i].Path == "/" {
			return nil, MountError(mount.Path, errors.New("the path must be absolute, and not the root"))
		}
		for _, file := range mount.Files {
			if !IsOneFile(mount) && (!filepath.IsLocal(file.Name) || filepath.Clean(file.Name) == ".") {
				return nil, MountError(mount.Path, fmt.Errorf("the file name %q does not lie inside it", file.Name))
			}
		}
	}
	slices.SortStableFunc(mounts, func(a, b structs.Mount) int { return cmp.Compare(a.Path, b.Path) })
	return mounts, nil
}

// IsOneFile reports whether a mount's path is a file rather than a folder.
func IsOneFile(mount structs.Mount) bool { return len(mount.Files) == 1 && mount.Files[0].Name == "" }

// WriteMount puts a mount's one file, or its folder of files, at a new path.
func WriteMount(path string, mount structs.Mount) error {
	if !IsOneFile(mount) {
		if err := os.Mkdir(path, 0o755); err != nil {
			return err
		}
	}
	for _, file := range mount.Files {
		if err := WriteMounted(filepath.Join(path, file.Name), file.Data, fs.FileMode(file.Mode)); err != nil {
			return err
		}
	}
	return nil
}

// WriteMounted makes a new file, and the folders on the way to it.
func WriteMounted(path, data string, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(data)
	return errors.Join(err, file.Chmod(mode.Perm()), file.Close())
}

// MountError says why a path cannot be had. It gives the path as the task declared it, not as the node found it.
func MountError(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	} else if failed, ok := errors.AsType[*os.LinkError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot mount %s: %w", path, err)
}
