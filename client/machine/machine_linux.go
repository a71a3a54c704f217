package machine

import (
	"io/fs"
	"iter"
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

// confineToCgroups lowers capacity to the limits of this process's cgroups and all above them.
func confineToCgroups(root fs.FS, capacity structs.Resources) {
	lower := func(name string, limit int64) {
		if limit > 0 && limit < capacity[name] {
			capacity[name] = limit
		}
	}
	for group := range cgroups(root, "memory") {
		lower(structs.ResourceMemory, group.memoryLimit())
	}
	for group := range cgroups(root, "cpu") {
		quota, period := group.read("cpu.cfs_quota_us"), group.read("cpu.cfs_period_us")
		if group.unified {
			quota, period, _ = strings.Cut(group.read("cpu.max"), " ")
		}
		if number(period) > 0 {
			lower(structs.ResourceCPU, 1000*number(quota)/number(period))
		}
	}
}

// cgroup is the folder of a cgroup. unified is set for version 2.
type cgroup struct {
	root    fs.FS
	dir     string
	unified bool
}

// cgroups yields this process's cgroups that may have a controller, each followed by all above it.
func cgroups(root fs.FS, controller string) iter.Seq[cgroup] {
	return func(yield func(cgroup) bool) {
		for line := range strings.Lines(read(root, "proc/self/cgroup")) {
			// A line is ID:controllers:path, and in version 2 it names no controllers.
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			if len(fields) < 3 || (fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), controller)) {
				continue
			}
			group := cgroup{root: root, unified: fields[1] == ""}
			for name, last := path.Join("/", fields[2]), ""; name != last; name, last = path.Dir(name), name {
				group.dir = path.Join("sys/fs/cgroup", group.pick(controller, ""), name)
				if !yield(group) {
					return
				}
			}
		}
	}
}

// pick returns the name that fits the group's version.
func (g cgroup) pick(version1, version2 string) string {
	if g.unified {
		return version2
	}
	return version1
}

func (g cgroup) read(file string) string { return read(g.root, path.Join(g.dir, file)) }

// memoryLimit is zero, or huge, if the group has none.
func (g cgroup) memoryLimit() int64 {
	return number(g.read(g.pick("memory.limit_in_bytes", "memory.max")))
}

// read returns "" for a file that is missing.
func read(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}

// number returns 0 for "max" and for "", which both mean unlimited.
func number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}
