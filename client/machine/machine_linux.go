package machine

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs"
)

const bootClock = unix.CLOCK_BOOTTIME

func memory() int64 {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0
	}
	return int64(info.Totalram) * int64(info.Unit)
}

func applyLimits(capacity structs.Resources) { confineToCgroups(os.DirFS("/"), capacity) }

// confineToCgroups lowers capacity to the limits of this process's cgroups and all above them, in version 1 or 2.
func confineToCgroups(root fs.FS, capacity structs.Resources) {
	const mounted = "sys/fs/cgroup"
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64) // "max" and a missing file give 0, which means unlimited.
		return n
	}
	read := func(name ...string) string {
		text, _ := fs.ReadFile(root, path.Join(name...))
		return string(text)
	}
	lower := func(name string, limit int64) {
		if limit > 0 && limit < capacity[name] {
			capacity[name] = limit
		}
	}
	lowerCPU := func(quota, period string) {
		if number(period) > 0 {
			lower(structs.ResourceCPU, 1000*number(quota)/number(period))
		}
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		// A line is ID:controllers:path, and in version 2 it names no controllers.
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		controllers := strings.Split(fields[1], ",")
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			if fields[1] == "" {
				lower(structs.ResourceMemory, number(read(mounted, group, "memory.max")))
				quota, period, _ := strings.Cut(read(mounted, group, "cpu.max"), " ")
				lowerCPU(quota, period)
			}
			if slices.Contains(controllers, "memory") {
				lower(structs.ResourceMemory, number(read(mounted, "memory", group, "memory.limit_in_bytes")))
			}
			if slices.Contains(controllers, "cpu") {
				lowerCPU(read(mounted, "cpu", group, "cpu.cfs_quota_us"), read(mounted, "cpu", group, "cpu.cfs_period_us"))
			}
			if group == "/" {
				break
			}
		}
	}
}
