package task

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// mountTmpfs mounts a tmpfs that any user may write to. With no size, it gets the kernel's default of half the memory.
func mountTmpfs(point string, size int64) error {
	options := fmt.Sprintf("mode=%o", openMode)
	if size > 0 {
		options += fmt.Sprintf(",size=%d", size)
	}
	return unix.Mount("tmpfs", point, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options)
}

// checkTmpfs says why a folder cannot hold volumes in memory, if it cannot.
func checkTmpfs(dir string) error {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	if err != nil || stat.Type != unix.TMPFS_MAGIC {
		return errors.New("has none at /dev/shm")
	}
	if stat.Flags&unix.ST_NOEXEC != 0 {
		return errors.New("its /dev/shm is mounted noexec")
	}
	return nil
}

// engineHasMount reports whether an engine has the same file system at a mount point as this process.
// It asks the engine's table of mounts, which unlike its root folder is open to every user.
func engineHasMount(engine, point string) bool {
	pid, ok := pidOfEngine(engine)
	var own unix.Stat_t
	if err := unix.Stat(point, &own); err != nil || !ok {
		return false
	}
	table, err := os.Open(fmt.Sprintf("/proc/%d/mountinfo", pid))
	if err != nil {
		return false
	}
	defer table.Close()
	mounts, _ := mountinfo.GetMountsFromReader(table, nil) // A table that cannot be read proves nothing.
	// The last mount at a point covers the others.
	for _, mount := range slices.Backward(mounts) {
		if mount.Mountpoint == point {
			return unix.Mkdev(uint32(mount.Major), uint32(mount.Minor)) == own.Dev
		}
	}
	return false
}
