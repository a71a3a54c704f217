//go:build linux && !amd64 && !arm64

package process

import (
	"os"
	"syscall"
)

func startIn(cgroup *os.File, attr *syscall.SysProcAttr) {
	if cgroup != nil {
		attr.UseCgroupFD, attr.CgroupFD = true, int(cgroup.Fd())
	}
}
