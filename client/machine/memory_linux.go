package machine

import (
	"cmp"
	"io/fs"
	"os"
	"strings"
)

// ReadMemory reads a few small files of the kernel's.
func ReadMemory() Memory { return readMemory(os.DirFS("/")) }

func readMemory(root fs.FS) Memory {
	m := unknownMemory
	info := read(root, "proc/meminfo")
	total, _ := figure(info, "MemTotal:")
	total <<= 10
	if available, known := figure(info, "MemAvailable:"); known {
		m.confine(total, available<<10, false)
	}
	countsKills := false
	for group := range cgroups(root, "memory") {
		if !countsKills {
			m.Kills, countsKills = figure(group.read(group.pick("memory.oom_control", "memory.events")), "oom_kill")
		}
		limit := group.memoryLimit()
		// Above memory.high the kernel throttles the whole group, agent and all.
		if high := number(group.read("memory.high")); high > 0 {
			limit = min(high, cmp.Or(limit, high))
		}
		if limit > 0 && limit < total {
			m.confine(limit, limit-group.usedMemory(), true)
		}
	}
	if !countsKills {
		m.Kills, _ = figure(read(root, "proc/vmstat"), "oom_kill")
	}
	return m
}

// usedMemory is what the kernel cannot take back from a group without swapping.
func (g cgroup) usedMemory() int64 {
	stat := g.read("memory.stat")
	sum := func(names ...string) (bytes int64) {
		for _, name := range names {
			n, _ := figure(stat, name)
			bytes += n
		}
		return bytes
	}
	if g.unified {
		return number(g.read("memory.current")) - sum("active_file", "inactive_file", "slab_reclaimable")
	}
	// Version 1 does not say how much of its kernel memory is only a cache, so none of that counts.
	return sum("total_active_anon", "total_inactive_anon", "total_unevictable")
}

// figure returns the number that follows a name at the start of a line.
func figure(text, name string) (n int64, found bool) {
	_, rest, found := strings.Cut("\n"+text, "\n"+name+" ")
	rest, _, _ = strings.Cut(rest, "\n")
	return number(strings.TrimSuffix(rest, " kB")), found
}
