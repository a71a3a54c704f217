package driver

import (
	"context"
	"sync"
)

// SharedMemory returns the folder that Linux keeps in memory for all users, free of links.
var SharedMemory = sync.OnceValue(func() string { return RealPath("/dev/shm") })

// MemoryPrefix begins the paths of the volumes that a node keeps in SharedMemory.
func MemoryPrefix() string { return SharedMemory() + "/weir-volumes-" }

// Virtualizer is a Driver whose tasks may run in a virtual machine, which sees none of this machine's memory.
type Virtualizer interface {
	// IsOnAnotherKernel is also true if the driver cannot tell.
	IsOnAnotherKernel(ctx context.Context) bool
}
