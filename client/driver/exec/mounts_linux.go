package exec

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// workshop is where the mounts' file system is for as long as it is being filled. Every view has this folder.
const workshop = "/tmp"

// mountFiles shows a task its mounts, from memory. The calling thread is in the task's view.
func mountFiles(mounts []structs.Mount) error {
	if len(mounts) == 0 {
		return nil
	}
	if err := unix.Mount("tmpfs", workshop, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, ""); err != nil {
		return driver.MountError(mounts[0].Path, err)
	}
	var trees []int
	defer func() {
		for _, tree := range trees {
			_ = unix.Close(tree) // it has nothing to flush
		}
	}()
	for i, mount := range mounts {
		tree, err := makeTree(filepath.Join(workshop, strconv.Itoa(i)), mount)
		if err != nil {
			return driver.MountError(mount.Path, err)
		}
		trees = append(trees, tree)
	}
	if err := unix.Unmount(workshop, unix.MNT_DETACH); err != nil {
		return driver.MountError(mounts[0].Path, err)
	}
	for i, mount := range mounts {
		if err := attach(trees[i], mount); err != nil {
			return driver.MountError(mount.Path, err)
		}
	}
	// Last, since one mount may need a mount point in another.
	for i, mount := range mounts {
		if err := unix.MountSetattr(trees[i], "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return driver.MountError(mount.Path, err)
		}
	}
	return nil
}

// makeTree writes a mount's files at path, and returns a mount of them that is attached nowhere.
func makeTree(path string, mount structs.Mount) (int, error) {
	if !driver.IsOneFile(mount) {
		if err := os.Mkdir(path, 0o755); err != nil {
			return 0, err
		}
	}
	for _, file := range mount.Files {
		if err := driver.WriteMounted(filepath.Join(path, file.Name), file.Data, fs.FileMode(file.Mode)); err != nil {
			return 0, err
		}
	}
	return unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
}

// attach covers whatever the view has at the mount's path.
func attach(tree int, mount structs.Mount) error {
	var err error
	switch info, absent := os.Stat(mount.Path); {
	case !driver.IsOneFile(mount):
		err = os.MkdirAll(mount.Path, 0o755)
	case absent != nil:
		err = driver.WriteMounted(mount.Path, "", 0o644)
	case info.IsDir():
		err = errors.New("it is to be a file, but there is a folder at that path")
	}
	if err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, mount.Path, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
}
