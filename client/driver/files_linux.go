package driver

import (
	"slices"

	"golang.org/x/sys/unix"
)

// SharedFileSystems are the kinds that other machines may write to. FUSE stands for GlusterFS, sshfs and their like.
var SharedFileSystems = []uint32{
	unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC,
	unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.OCFS2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
	0x0bd00bd0, // Lustre
	0x47504653, // GPFS
	0x01161970, // GFS2
	0x19830326, // BeeGFS
}

// IsShared reports whether other machines may write to a path. If in doubt, it says that they may.
func IsShared(path string) bool {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	return err != nil || slices.Contains(SharedFileSystems, uint32(stat.Type))
}

// lookupFlags open a path without needing permission to read it, and without opening a device.
const lookupFlags = unix.O_PATH | unix.O_CLOEXEC
