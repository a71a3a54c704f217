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

// A mount is made of files whose content comes with the task, such as a Secret's. A bind shows a path of the host.

var errUnmountable = errors.New("the path must be absolute, and not the root")

func isMountable(path string) bool { return filepath.IsAbs(path) && filepath.Clean(path) != "/" }

// Mounts checks a task's mounts, and returns them with each before those that lie inside it.
func Mounts(task *structs.Task) ([]structs.Mount, error) {
	mounts := slices.Clone(task.Mounts)
	for i, mount := range mounts {
		mounts[i].Path = filepath.Clean(mount.Path)
		if !isMountable(mount.Path) {
			return nil, MountError(mount.Path, errUnmountable)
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

// MountsAndBinds checks a job's mounts and binds, and returns each list with outer paths first. Of two binds at one path, the later wins.
func MountsAndBinds(job *Job) ([]structs.Mount, []Bind, error) {
	mounts, err := Mounts(job.Task)
	if err != nil {
		return nil, nil, err
	}
	var binds []Bind
	for _, bind := range job.Binds {
		if !isMountable(bind.Path) {
			return nil, nil, MountError(bind.Path, errUnmountable)
		}
		bind.Path = filepath.Clean(bind.Path)
		binds = append(slices.DeleteFunc(binds, func(earlier Bind) bool { return earlier.Path == bind.Path }), bind)
	}
	slices.SortFunc(binds, func(a, b Bind) int { return cmp.Compare(a.Path, b.Path) })
	return mounts, binds, nil
}

// IsProgress reports whether a bind is that of the job's progress file.
func IsProgress(job *Job, bind Bind) bool {
	return bind.Path == job.Task.ProgressFile || slices.Contains(job.Task.Env, ProgressVariable+"="+bind.Path)
}
