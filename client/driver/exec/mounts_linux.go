package exec

import (
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// workshop is where the mounts' file system is for as long as it is being filled. Every view has this folder.
const workshop = "/tmp"

// makeMounts puts a task's mounts in memory. The calling thread is in the task's view.
// It returns the grafts that it has made, even if it fails.
func makeMounts(mounts []structs.Mount, fsGroup *int64) (made grafts, err error) {
	if len(mounts) == 0 {
		return nil, nil
	}
	if err := unix.Mount("tmpfs", workshop, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, ""); err != nil {
		return nil, driver.MountError(mounts[0].Path, err)
	}
	for i, mount := range mounts {
		tree, err := makeTree(filepath.Join(workshop, strconv.Itoa(i)), mount)
		if err != nil {
			return made, driver.MountError(mount.Path, err)
		}
		made = append(made, graft{tree: tree, path: mount.Path, seal: true})
	}
	if fsGroup != nil {
		if err := eachFile(workshop, shareWith(*fsGroup, 0o040)); err != nil {
			return made, driver.MountError(mounts[0].Path, err)
		}
	}
	if err := unix.Unmount(workshop, unix.MNT_DETACH); err != nil {
		return made, driver.MountError(mounts[0].Path, err)
	}
	return made, nil
}

// makeTree writes a mount's files at path, and returns a mount of them that is attached nowhere.
func makeTree(path string, mount structs.Mount) (int, error) {
	if err := driver.WriteMount(path, mount); err != nil {
		return 0, err
	}
	return unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
}
