package exec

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

// graft is a bind or a mount that is ready, but attached nowhere.
type graft struct {
	tree int
	path string
	// seal makes it read-only once all are attached, since one may need a mount point in another.
	seal bool
}

type grafts []graft

// attach puts each at its path, outer ones first. The calling thread is in the task's view.
func (gs grafts) attach(l layout, workingDir string, user *syscall.Credential) error {
	slices.SortStableFunc(gs, func(a, b graft) int { return cmp.Compare(l.covers[a.path], l.covers[b.path]) })
	for _, g := range gs {
		if err := g.attach(); err != nil {
			return driver.MountError(g.path, err)
		}
	}
	if l.isCovered(l.place(workingDir)) {
		if err := makeWorkingDir(workingDir, user); err != nil {
			return fmt.Errorf("making workingDir: %w", err)
		}
	}
	for _, g := range gs {
		if !g.seal {
			continue
		}
		if err := setReadOnly(g.tree, 0); err != nil {
			return driver.MountError(g.path, err)
		}
	}
	return nil
}

func makeWorkingDir(dir string, user *syscall.Credential) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil || user == nil {
		return err
	}
	return os.Lchown(dir, int(user.Uid), -1)
}

// attach covers whatever the view has at the path.
func (g graft) attach() error {
	var stat unix.Stat_t
	err := unix.Fstat(g.tree, &stat)
	isFolder := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	switch info, absent := os.Stat(g.path); {
	case err != nil:
	case isFolder:
		err = os.MkdirAll(g.path, 0o755)
	case absent != nil:
		// Another container may be making the same mount point in a volume.
		err = driver.WriteMounted(g.path, "", 0o644)
		if errors.Is(err, os.ErrExist) {
			err = nil
		}
	case info.IsDir():
		err = errors.New("it is to be a file, but there is a folder at that path")
	}
	if err != nil {
		return err
	}
	return unix.MoveMount(g.tree, "", unix.AT_FDCWD, g.path, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
}

func (gs grafts) close() {
	for _, g := range gs {
		_ = unix.Close(g.tree) // it has nothing to flush
	}
}

func setReadOnly(tree int, flags uint) error {
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// cloneBinds takes hold of the binds' files. The calling thread has its own namespace, and still sees the host.
// It returns the grafts that it has made, even if it fails.
func cloneBinds(binds []driver.Bind, l layout) (made grafts, err error) {
	for _, bind := range binds {
		tree, err := cloneTree(bind.Host)
		if err != nil {
			return made, driver.MountError(bind.Path, err)
		}
		// The node's own folders may be given mount points before they are sealed. The host's may not.
		seal := bind.ReadOnly && l.isNodes(bind.Host)
		made = append(made, graft{tree: tree, path: bind.Path, seal: seal})
		if bind.ReadOnly && !seal {
			if err := setReadOnly(tree, unix.AT_RECURSIVE); err != nil {
				return made, driver.MountError(bind.Path, err)
			}
		}
	}
	return made, nil
}

// cloneTree mounts what it has opened, since a name could lead elsewhere by then.
func cloneTree(path string) (int, error) {
	source, err := driver.OpenDirect(path)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	return unix.OpenTree(int(source.Fd()), "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
}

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
