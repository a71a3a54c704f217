package machine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// ownMounts is the variable that is set in a process which has a mount namespace of its own.
const ownMounts = "WEIR_TEST_OWN_MOUNTS"

// OwnMounts starts the test's program again in a new mount namespace, and returns at once if it is in one or may not have one.
// Call it first in TestMain. A Disk is then seen only by the test and what it starts, and vanishes with the last of those.
// If the test is killed, a frozen supervisor keeps its disks until that is killed too, as NewMemory does with those in a Memory.
func OwnMounts() {
	if os.Getenv(ownMounts) != "" {
		return
	}
	// Only this thread enters the namespace, and exec ends the others.
	runtime.LockOSThread()
	self, err := os.Executable()
	if err != nil || unix.Unshare(unix.CLONE_NEWNS) != nil || unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") != nil {
		runtime.UnlockOSThread()
		return
	}
	panic(unix.Exec(self, os.Args, append(os.Environ(), ownMounts+"=1")))
}

// Disk is a small ext4 file system on a loop device. Its image is sparse, and has no name.
type Disk struct {
	dir    string
	device *os.File
}

// NewDisk makes the folder dir, and mounts an empty disk on it.
func NewDisk(dir string, size int64) (*Disk, error) {
	if os.Getenv(ownMounts) == "" {
		return nil, errors.New("only root may mount")
	}
	image, err := os.CreateTemp(filepath.Dir(dir), "image-")
	if err != nil {
		return nil, err
	}
	defer image.Close()
	if err := errors.Join(os.Remove(image.Name()), image.Truncate(size), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	d := &Disk{dir: dir}
	if d.device, err = attach(image); err != nil {
		return nil, err
	}
	if err := d.format(); err != nil {
		return nil, errors.Join(err, d.device.Close())
	}
	return d, nil
}

// attach returns a loop device for the image, which the kernel frees once it is closed and unmounted.
func attach(image *os.File) (*os.File, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	// Direct I/O keeps the image's pages from being cached a second time.
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Size: 4096, Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO}}
	for {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, fmt.Errorf("finding a loop device: %w", err)
		}
		device, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
			return device, nil
		}
		device.Close()
		// Another test may have taken the device meanwhile.
		if !errors.Is(err, unix.EBUSY) {
			return nil, fmt.Errorf("setting up %s: %w", device.Name(), err)
		}
	}
}

// format also discards the old blocks, which makes the image sparse again.
func (d *Disk) format() error {
	program, _ := exec.LookPath("mkfs.ext4") // Not every PATH has /sbin.
	mkfs := exec.Command(cmp.Or(program, "/sbin/mkfs.ext4"), "-q", "-F", "-m", "0", "-E", "lazy_itable_init,lazy_journal_init", d.device.Name())
	if output, err := mkfs.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", mkfs, err, output)
	}
	return d.mount()
}

// mount turns off what ext4 does for programs that forget to sync: it flushes no file that is renamed over another, and hardly ever commits by itself.
func (d *Disk) mount() error {
	return os.NewSyscallError("mount", unix.Mount(d.device.Name(), d.dir, "ext4", 0, "noauto_da_alloc,commit=600,noinit_itable"))
}

// unmount waits for the files of killed processes, which close a moment after those have gone.
func (d *Disk) unmount() error {
	err := unix.Unmount(d.dir, 0)
	for end := time.Now().Add(time.Minute); errors.Is(err, unix.EBUSY) && time.Now().Before(end); err = unix.Unmount(d.dir, 0) {
		time.Sleep(5 * time.Millisecond)
	}
	return os.NewSyscallError("umount", err)
}

// These are EXT4_IOC_SHUTDOWN, and its flags that say whether the journal is committed first. Neither flag writes files' data.
const shutdown, logFlush, noLogFlush = 0x8004587d, 1, 2

// Cut loses what has not been synced, as a loss of power does, and mounts the disk again. No process may be using it.
// With keepNames, files that were made, renamed or removed stay so, and only their data is lost. A real disk may do either.
func (d *Disk) Cut(keepNames bool) error {
	flags := noLogFlush
	if keepNames {
		flags = logFlush
	}
	if err := d.control(func(fd int) error { return unix.IoctlSetPointerInt(fd, shutdown, flags) }); err != nil {
		return err
	}
	if err := d.unmount(); err != nil {
		return err
	}
	return d.mount()
}

// Sync makes all writes so far survive a Cut.
func (d *Disk) Sync() error { return d.control(unix.Syncfs) }

func (d *Disk) control(call func(fd int) error) error {
	root, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return call(int(root.Fd()))
}

func (d *Disk) filler() string { return filepath.Join(d.dir, "filler") }

// Fill takes all free blocks. It writes none of them, so it is quick and the image does not grow.
func (d *Disk) Fill() error {
	filler, err := os.OpenFile(d.filler(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer filler.Close()
	for end, step := int64(0), int64(1<<30); step >= 4096; {
		switch err := unix.Fallocate(int(filler.Fd()), 0, end, step); {
		case err == nil:
			end += step
		case errors.Is(err, unix.ENOSPC):
			step /= 8
		case !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("fallocate", err)
		}
	}
	return nil
}

// MakeRoom undoes Fill. It syncs, since ext4 counts the blocks as free only after a commit.
func (d *Disk) MakeRoom() error { return errors.Join(os.RemoveAll(d.filler()), d.Sync()) }

// Erase empties the disk. No process may be using it.
func (d *Disk) Erase() error {
	if err := d.unmount(); err != nil {
		return err
	}
	return d.format()
}

// Close unmounts the disk, and frees its device and its image.
func (d *Disk) Close() error { return errors.Join(d.unmount(), d.device.Close()) }
