package oci

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/view"
)

// A container's root is put together on a stage: a tmpfs that only the launching thread's namespace has. The stage holds the
// top layer, with the files that Weir adds, and a link to each of the overlay's other folders. So the overlay's options,
// which the container can read, are short and name no path of the host. The thread works with relative paths, from the root's folder.

const (
	inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	// smallFileSystem is the size of /dev and /dev/shm, as under Docker and Kubernetes.
	smallFileSystem = "size=64m"
)

// These lists are Docker's.
var (
	deviceNames    = []string{"null", "zero", "full", "random", "urandom", "tty"}
	maskedInProc   = []string{"asound", "acpi", "interrupts", "kcore", "keys", "latency_stats", "timer_list", "timer_stats", "sched_debug", "scsi"}
	maskedInSys    = []string{"firmware", "devices/virtual/powercap"}
	readOnlyInProc = []string{"bus", "fs", "irq", "sys", "sysrq-trigger"}
)

// builder makes a series of files and mounts, and skips all those after the first failure.
type builder struct{ view.Mounter }

func (b *builder) folders(mode uint32, paths ...string) {
	for _, path := range paths {
		b.Do("mkdir", path, func() error { return unix.Mkdir(path, mode) })
	}
}

func (b *builder) file(path, content string, mode uint32) {
	b.Do("write", path, func() error {
		if content == "" {
			return unix.Mknod(path, unix.S_IFREG|mode, 0)
		}
		return os.WriteFile(path, []byte(content), fs.FileMode(mode))
	})
}

func (b *builder) link(path, target string) {
	b.Do("symlink", path, func() error { return unix.Symlink(target, path) })
}

func (b *builder) enter(dir string) { b.Do("chdir", dir, func() error { return unix.Chdir(dir) }) }

func (b *builder) readOnly(path string, flags uint) {
	b.SetAttributes(path, flags, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func mountSharedMemory(m *view.Mounter, path string) {
	m.Mount("shm", path, "tmpfs", inert, "mode=1777", smallFileSystem)
}

// mountRoot makes the root with its /dev and /sys, and leaves it as the thread's working directory.
func (s *sandbox) mountRoot() error {
	var b builder
	unix.Umask(0)
	// The stage is about to cover the pod's shared memory.
	sharedMemory := -1
	if s.pod.mounts != nil {
		b.Do("open_tree", "/dev/shm", func() (err error) {
			sharedMemory, err = unix.OpenTree(unix.AT_FDCWD, s.driver.Dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
			return err
		})
		defer unix.Close(sharedMemory)
	}
	b.Mount("stage", s.driver.Dir, "tmpfs", 0, "mode=755")
	b.enter(s.driver.Dir)
	s.writeTopLayer(&b)
	s.config.devices.writeBundle(&b, s.driver.Dir)
	s.mountOverlay(&b)

	// Masks are mounts of these two.
	b.folders(0o555, "empty")
	b.file("null", "", 0)
	b.Mount(os.DevNull, "null", "", unix.MS_BIND)

	b.enter("root")
	s.mountDev(&b, sharedMemory)
	s.mountSys(&b)
	return b.Err
}

// writeTopLayer also hides whatever the image has at /dev, /proc and /sys, which may be links that lead out of it.
func (s *sandbox) writeTopLayer(b *builder) {
	b.folders(0o755, "top", "top/dev", "top/proc", "top/sys", "top/etc")
	b.folders(unix.S_ISVTX|0o777, "top/argo")
	if script := s.job.Task.Script; script != "" {
		b.folders(0o755, "top"+filepath.Dir(driver.ScriptPath))
		b.file("top"+driver.ScriptPath, script, 0o755)
	}
	if s.driver.users.hasOneID() {
		b.file("top"+aptConfigPath, aptConfig, 0o644)
	}
	name := driver.HostName(s.job.Task)
	hosts, resolvers := s.networkFiles(name)
	b.file("top/etc/hostname", name+"\n", 0o644)
	b.file("top/etc/hosts", hosts, 0o644)
	b.file("top/etc/resolv.conf", resolvers, 0o644)
	b.link("top/etc/mtab", "/proc/mounts")
}

// networkFiles returns the contents of /etc/hosts and /etc/resolv.conf.
func (s *sandbox) networkFiles(name string) (hosts, resolvers string) {
	if s.pod.network != nil {
		return fmt.Sprintf("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n%s\t%s\n", s.pod.address(), name), s.pod.network.ResolvConf()
	}
	hostsOfHost, _ := os.ReadFile("/etc/hosts") // A host without these files gives empty ones.
	resolversOfHost, _ := os.ReadFile("/etc/resolv.conf")
	return fmt.Sprintf("%s\n127.0.0.1\t%s\n", hostsOfHost, name), string(resolversOfHost)
}

func (s *sandbox) mountOverlay(b *builder) {
	lower := []string{"top"}
	if s.image != nil {
		for i, layer := range s.image.Layers {
			lower = append(lower, strconv.Itoa(i))
			b.link(strconv.Itoa(i), filepath.Join(s.image.Root, layer))
		}
	}
	b.link("upper", s.upper)
	b.link("work", s.work)
	b.folders(0o755, "root")
	// Without volatile, unmounting would sync the whole disk.
	options := []string{"lowerdir=" + strings.Join(lower, ":"), "upperdir=upper", "workdir=work", "volatile", "xino=auto"}
	if !s.driver.users.mapping.Empty() {
		options = append(options, "userxattr")
	}
	if b.Err != nil {
		return
	}
	b.Mount("overlay", "root", "overlay", uintptr(s.deviceFlag()), options...)
	if errors.Is(b.Err, unix.EINVAL) || errors.Is(b.Err, unix.ENODEV) {
		b.Err = fmt.Errorf("mounting an overlay, which needs Linux 5.12 or later and a data folder on a local disk that is not an overlay itself: %w", errors.Unwrap(b.Err))
	}
}

// deviceFlag is set on all that a container may write to. It may make device files there, as under Docker, but cannot open them.
func (s *sandbox) deviceFlag() uint64 {
	if s.config.isPrivileged() {
		return 0
	}
	return unix.MS_NODEV // This is also the value of MOUNT_ATTR_NODEV.
}

func (s *sandbox) mountDev(b *builder, sharedMemory int) {
	b.Mount("tmpfs", "dev", "tmpfs", unix.MS_NOSUID|uintptr(s.deviceFlag()), "mode=755", smallFileSystem)
	b.folders(0o755, "dev/pts", "dev/shm", "dev/mqueue")
	for path, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2", "ptmx": "pts/ptmx",
	} {
		b.link("dev/"+path, target)
	}
	if s.config.isPrivileged() {
		mirrorDevices(b)
	} else {
		for _, name := range deviceNames {
			b.file("dev/"+name, "", 0)
			b.MountIfThere("/dev/"+name, "dev/"+name, "", unix.MS_BIND)
		}
	}
	// A device works on a read-only mount, and the host's file then cannot be given another owner or mode.
	b.readOnly("dev", unix.AT_RECURSIVE)
	b.SetAttributes("dev", 0, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	b.Do("open", os.DevNull, func() (err error) {
		s.null, err = os.OpenFile("dev/null", os.O_RDWR, 0)
		return err
	})

	b.Mount("devpts", "dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance", "ptmxmode=0666", "mode=0620")
	b.Mount("mqueue", "dev/mqueue", "mqueue", inert)
	if sharedMemory < 0 {
		mountSharedMemory(&b.Mounter, "dev/shm")
		return
	}
	b.Do("move_mount", "/dev/shm", func() error {
		return unix.MoveMount(sharedMemory, "", unix.AT_FDCWD, "dev/shm", unix.MOVE_MOUNT_F_EMPTY_PATH)
	})
}

// mirrorDevices adds each entry of the host's /dev that the container's lacks.
func mirrorDevices(b *builder) {
	entries, _ := os.ReadDir("/dev") // What cannot be listed cannot be used either.
	for _, entry := range entries {
		host, own := "/dev/"+entry.Name(), "dev/"+entry.Name()
		if _, err := os.Lstat(own); err == nil {
			continue
		}
		if target, err := os.Readlink(host); err == nil {
			b.link(own, target)
			continue
		}
		if entry.IsDir() {
			b.folders(0o755, own)
		} else {
			b.file(own, "", 0)
		}
		b.MountIfThere(host, own, "", unix.MS_BIND|unix.MS_REC)
	}
}

func (s *sandbox) mountSys(b *builder) {
	if b.Err != nil {
		return
	}
	b.Mount("sysfs", "sys", "sysfs", inert)
	// Only the owner of a network may mount its sysfs. The host's then stands in, without its view of the cgroups.
	if errors.Is(b.Err, unix.EPERM) {
		b.Err = nil
		b.Mount("/sys", "sys", "", unix.MS_BIND|unix.MS_REC)
		b.mask("sys/fs/cgroup")
	}
	// Runtimes such as Java's and Go's read their limits here.
	if folders := s.cgroup.Folders(); len(folders) > 0 {
		b.Mount("cgroup", "sys/fs/cgroup", "tmpfs", inert, "mode=755")
		for name, host := range folders {
			if name != "" {
				b.folders(0o755, "sys/fs/cgroup/"+name)
			}
			b.Mount(host, "sys/fs/cgroup/"+name, "", unix.MS_BIND)
		}
	}
	if s.config.isPrivileged() {
		return
	}
	if !s.config.isUnmasked() {
		for _, name := range maskedInSys {
			b.mask("sys/" + name)
		}
	}
	b.readOnly("sys", unix.AT_RECURSIVE)
}

// mask covers a file or a folder with an empty one, if it exists.
func (b *builder) mask(path string) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); errors.Is(err, unix.ENOENT) {
		return
	}
	source := "../null"
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		source = "../empty"
	}
	b.Mount(source, path, "", unix.MS_BIND)
}

// protectProc hides the parts of /proc that tell of the host, and makes those that control it read-only.
func (b *builder) protectProc() {
	for _, name := range maskedInProc {
		b.mask("proc/" + name)
	}
	for _, name := range readOnlyInProc {
		b.MountIfThere("proc/"+name, "proc/"+name, "", unix.MS_BIND)
	}
	b.readOnly("proc", unix.AT_RECURSIVE)
	b.SetAttributes("proc", 0, unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
}

// pivot makes the working directory the root, and takes the host's files out of the namespace.
func (b *builder) pivot() {
	b.Do("pivot_root", "/", func() error { return unix.PivotRoot(".", ".") })
	b.Do("umount", "/", func() error { return unix.Unmount(".", unix.MNT_DETACH) })
	b.enter("/")
}

// inside calls f with the working directory as the thread's root, so that no link of the image's leads to the host.
func inside(f func() error) error {
	host, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("open", err)
	}
	defer unix.Close(host)
	own, err := unix.Open(".", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("open", err)
	}
	defer unix.Close(own)
	if err := unix.Chroot("."); err != nil {
		return os.NewSyscallError("chroot", err)
	}
	if err := f(); err != nil {
		return err
	}
	return os.NewSyscallError("chroot", errors.Join(unix.Fchdir(host), unix.Chroot("."), unix.Fchdir(own)))
}
