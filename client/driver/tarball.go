package driver

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/internal/panics"
)

// Tarball does the work of Sandbox.Export, given a way to open the path with OutputFlags. It opens each entry
// relative to its folder and follows no link, so it never leaves the view in which the path was opened.
func Tarball(path string, open func(string) (*os.File, error)) (io.ReadCloser, error) {
	top, err := open(path)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	if info, err := top.Stat(); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		_ = top.Close()
		return nil, errors.New("it is neither a regular file nor a folder")
	}
	return WriteTarball(func(to *tar.Writer) error { return pack(to, top, filepath.Base(path)) }), nil
}

// WriteTarball returns a stream of what fill writes. fill runs on a goroutine of its own.
func WriteTarball(fill func(*tar.Writer) error) io.ReadCloser {
	read, write := io.Pipe()
	go func() {
		to := tar.NewWriter(write)
		err := panics.Catch(func() error { return fill(to) })
		if err == nil {
			err = to.Close()
		}
		write.CloseWithError(err)
	}()
	return read
}

// FileTarball returns a tarball of one file, with what write writes. It calls write twice, because a header needs the size first.
func FileTarball(name string, write func(io.Writer) error) io.ReadCloser {
	return WriteTarball(func(to *tar.Writer) error {
		var size byteCount
		if err := write(&size); err != nil {
			return err
		}
		if err := to.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(size), ModTime: time.Now()}); err != nil {
			return err
		}
		return write(to)
	})
}

type byteCount int64

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}

// pack adds a file, or a folder and all in it, and closes it.
func pack(archive *tar.Writer, file *os.File, name string) error {
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	if !info.IsDir() {
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = io.CopyN(archive, file, header.Size)
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%s shrank while it was read", name)
		}
		return err
	}
	header.Typeflag, header.Name = tar.TypeDir, name+"/"
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	entries, err := file.Readdirnames(0)
	if err != nil {
		return err
	}
	slices.Sort(entries)
	for _, entry := range entries {
		if err := packEntry(archive, int(file.Fd()), entry, header.Name+entry); err != nil {
			return err
		}
	}
	return nil
}

// packEntry leaves out sockets, FIFOs and devices, which have no content to hand over.
func packEntry(archive *tar.Writer, dir int, entry, name string) error {
	// The cause is not wrapped, so that an entry which has vanished is not mistaken for a missing export.
	failed := func(err error) error { return errors.New("reading " + name + ": " + err.Error()) }
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, entry, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return failed(err)
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, entry, target)
		if err != nil {
			return failed(err)
		}
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: string(target[:n]), Mode: 0o777})
	case unix.S_IFREG, unix.S_IFDIR:
		fd, err := unix.Openat(dir, entry, OutputFlags|unix.O_NOFOLLOW, 0)
		if err != nil {
			return failed(err)
		}
		return pack(archive, os.NewFile(uintptr(fd), name), name)
	default:
		return nil
	}
}
