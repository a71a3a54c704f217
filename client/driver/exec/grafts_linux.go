package exec

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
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
