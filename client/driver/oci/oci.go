// Package oci runs tasks in their images, with no container engine. It needs Linux.
//
// A container's root is an overlay of the image's unpacked layers. As under exec, a thread makes the namespaces and the mounts
// for itself, starts the command, and exits. The command is the supervisor's own child. Beside it runs an idle init, whose end kills the container.
//
// Start with Prepare in driver_linux.go and launch in container_linux.go. root_linux.go has the mounts, config_linux.go
// translates the task, and pod_linux.go has what a task's containers share.
package oci

import (
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

var Kind = driver.Kind{
	Name:        "oci",
	Runs:        structs.Images,
	PrivateView: true,
	New:         New,
}
