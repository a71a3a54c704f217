// Package exec runs the host's programs in a private view of the file system. It needs Linux.
//
// A view's root is a folder on disk, into which the entries of the host's root are mounted read-only.
// So whatever a task writes, at whichever new path, is on disk and its own. To make a folder under one of the host's
// writable, each folder on the way is opened up: made anew in the root, with the host's entries mounted into it.
//
// The mounts exist only in a namespace that a thread makes for itself, just before it starts the task and exits.
package exec

import (
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// Kind declares the exec driver.
var Kind = driver.Kind{
	Name:        "exec",
	Runs:        structs.HostPrograms,
	PrivateView: true,
	New:         New,
}
