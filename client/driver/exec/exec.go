// Package exec runs the host's programs in a private view of the file system. It needs Linux.
//
// A view's root is a folder on disk, into which the entries of the host's root are mounted read-only. So whatever a task
// writes at a new path is on disk, and is its own. To let it write below one of the host's folders, each folder on the way
// is mirrored: it is made anew in the root, and the host's entries are mounted into it.
//
// The mounts exist only in a namespace that a thread makes for itself, just before it starts the task and exits.
//
// Start with Prepare and makeView in exec_linux.go. A layout plans the view, a root is its folder, and enter_linux.go mounts it.
package exec

import (
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

var Kind = driver.Kind{
	Name:        "exec",
	Runs:        structs.HostPrograms,
	PrivateView: true,
	New:         New,
}
