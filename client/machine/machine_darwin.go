package machine

import (
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs"
)

func memory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // zero is unknown
	return int64(bytes)
}

func confine(structs.Resources) {}
