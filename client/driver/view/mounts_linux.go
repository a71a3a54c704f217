package view

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// detachedMount is a bind or a mount that the kernel has made, but that is not yet attached at its path.
// tree is its file descriptor, which still works once the thread no longer sees the host's files.
type detachedMount struct {
	tree int
	path string
	// readOnlyLater makes it read-only only once all are attached, since another may need a mount point in it.
	readOnlyLater bool
}

// Mounts are all that is to be attached in one view.
type Mounts []detachedMount

// Attach puts each mount at its path, outer ones first by where resolve says that they lie. It then makes the working directory, unless
// that is empty. The calling thread must be in the task's view.
func (all Mounts) Attach(resolve func(string) string, workingDir string, user *syscall.Credential) error {
	slices.SortStableFunc(all, func(a, b detachedMount) int { return cmp.Compare(resolve(a.path), resolve(b.path)) })
	for _, m := range all {
		if err := m.attach(); err != nil {
			return driver.MountError(m.path, err)
		}
	}
	if workingDir != "" {
		if err := makeWorkingDir(workingDir, user); err != nil {
			return fmt.Errorf("making workingDir: %w", err)
		}
	}
	for _, m := range all {
		if !m.readOnlyLater {
			continue
		}
		if err := setReadOnly(m.tree, 0); err != nil {
			return driver.MountError(m.path, err)
		}
	}
	return nil
}

// makeWorkingDir makes a working directory that is missing, and gives it to the task's user.
func makeWorkingDir(dir string, user *syscall.Credential) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil || user == nil {
		return err
	}
	return os.Lchown(dir, int(user.Uid), -1)
}

// attach mounts it over whatever the view has at its path. It makes the mount point if there is none.
func (m detachedMount) attach() error {
	if err := m.makeMountPoint(); err != nil {
		return err
	}
	// The check and the mount use one open file, since another container may be changing links in a volume.
	target, err := os.OpenFile(m.path, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	at, atErr := target.Stat()
	root, rootErr := os.Stat("/")
	if err := errors.Join(atErr, rootErr); err != nil {
		return err
	}
	if os.SameFile(at, root) {
		return errors.New("it is a link to the root")
	}
	return unix.MoveMount(m.tree, "", int(target.Fd()), "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func (m detachedMount) makeMountPoint() error {
	var source unix.Stat_t
	if err := unix.Fstat(m.tree, &source); err != nil {
		return err
	}
	isFolder := source.Mode&unix.S_IFMT == unix.S_IFDIR
	switch target, missing := os.Stat(m.path); {
	case missing == nil && target.IsDir() == isFolder:
		return nil
	case missing == nil && target.IsDir():
		return errors.New("it is to be a file, but there is a folder at that path")
	}
	path := FollowLinks(m.path)
	if isFolder {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// The file is never opened: a fork elsewhere would hold it open for a moment, and the mount could not be made read-only meanwhile.
	err := unix.Mknod(path, unix.S_IFREG|0o644, 0)
	if errors.Is(err, unix.EEXIST) {
		return nil // Another container has just made the same mount point in a volume.
	}
	return err
}

// FollowLinks returns where a path leads for the calling thread, even through a link to something that has yet to be made.
// A loop of links is left for the mount to report.
func FollowLinks(path string) string {
	followed, _ := driver.FollowLinks(path, func(path string) (string, error) {
		target, _ := os.Readlink(path) // A missing path is not a link either.
		return target, nil
	})
	return cmp.Or(followed, path)
}

// Close releases the descriptors. Mounts that were attached stay.
func (all Mounts) Close() {
	for _, m := range all {
		_ = unix.Close(m.tree)
	}
}

func (all Mounts) closeIf(err error) {
	if err != nil {
		all.Close()
	}
}

func setReadOnly(tree int, flags uint) error {
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// CloneBinds makes a detached mount of each bind's source. The calling thread must have its own namespace, and still see the host.
// own are the node's folders, and flags any MOUNT_ATTR bits to add.
func CloneBinds(binds []driver.Bind, own []string, flags uint64) (detached Mounts, err error) {
	defer func() { detached.closeIf(err) }()
	for _, bind := range binds {
		tree, err := cloneTree(bind.Host)
		if err != nil {
			return detached, driver.MountError(bind.Path, err)
		}
		// Mount points may be added to the node's own folders, but a read-only hostPath must stay untouched.
		readOnlyLater := bind.ReadOnly && driver.WithinAny(bind.Host, own)
		detached = append(detached, detachedMount{tree: tree, path: bind.Path, readOnlyLater: readOnlyLater})
		change := unix.MountAttr{Attr_set: flags}
		if bind.ReadOnly && !readOnlyLater {
			change.Attr_set |= unix.MOUNT_ATTR_RDONLY
		}
		if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &change); err != nil {
			return detached, driver.MountError(bind.Path, err)
		}
	}
	return detached, nil
}

// cloneTree mounts an open file and not a name, since a task could make the name lead elsewhere meanwhile.
func cloneTree(path string) (int, error) {
	source, err := driver.OpenDirect(path)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	return unix.OpenTree(int(source.Fd()), "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
}

// scratchDir is where the tmpfs for the mounted files is attached while it is filled. Every view has this folder.
const scratchDir = "/argo"

// MakeMounts writes a task's mounted files to memory, and makes a detached mount of each. The calling thread must be
// in the task's view. The owner may be nil.
func MakeMounts(mounts []structs.Mount, owner *syscall.Credential, fsGroup *int64) (detached Mounts, err error) {
	if len(mounts) == 0 {
		return nil, nil
	}
	defer func() { detached.closeIf(err) }()
	if err := unix.Mount("tmpfs", scratchDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, ""); err != nil {
		return nil, driver.MountError(mounts[0].Path, err)
	}
	for i, mount := range mounts {
		tree, err := makeTree(filepath.Join(scratchDir, strconv.Itoa(i)), mount)
		if err != nil {
			return detached, driver.MountError(mount.Path, err)
		}
		detached = append(detached, detachedMount{tree: tree, path: mount.Path, readOnlyLater: true})
	}
	if owner != nil {
		if err := Chown(scratchDir, owner); err != nil {
			return detached, driver.MountError(mounts[0].Path, err)
		}
	}
	if fsGroup != nil {
		if err := changeTree(scratchDir, shareWith(*fsGroup, 0o040)); err != nil {
			return detached, driver.MountError(mounts[0].Path, err)
		}
	}
	if err := unix.Unmount(scratchDir, unix.MNT_DETACH); err != nil {
		return detached, driver.MountError(mounts[0].Path, err)
	}
	return detached, nil
}

// makeTree writes a mount's files at path, and returns a detached mount of them.
func makeTree(path string, mount structs.Mount) (int, error) {
	if err := driver.WriteMount(path, mount); err != nil {
		return 0, err
	}
	return unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
}
