// Package machine finds out what a node has to offer.
package machine

import (
	"runtime"

	"github.com/weirflow/weir/structs"
)

// Capacity returns the CPU and memory that this process and its children may use. What cannot be found out is absent.
func Capacity() structs.Resources {
	capacity := structs.Resources{structs.ResourceCPU: 1000 * int64(runtime.NumCPU())}
	if bytes := memory(); bytes > 0 {
		capacity[structs.ResourceMemory] = bytes
	}
	confine(capacity)
	return capacity
}
