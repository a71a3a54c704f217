package exec

import (
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
)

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
