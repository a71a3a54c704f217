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

	"golang.org/x/sys/unix"
)

// Tarball does the work of Exporter.Export, given a way to open the path with OutputFlags.
// It reaches each entry from its open folder and through no link, so it stays in whatever view that was opened in.
func Tarball(path string, open func(string) (*os.File, error)) (io.ReadCloser, error) {
	top, err := open(path)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	if info, err := top.Stat(); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		_ = top.Close() // only opened for reading
		return nil, errors.New("it is neither a regular file nor a folder")
	}
	return WriteTarball(func(to *tar.Writer) error { return pack(to, top, filepath.Base(path)) }), nil
}

// WriteTarball returns what fill writes, as it does.
func WriteTarball(fill func(*tar.Writer) error) io.ReadCloser {
	read, write := io.Pipe()
	go func() {
		to := tar.NewWriter(write)
		err := fill(to)
		if err == nil {
			err = to.Close()
		}
		write.CloseWithError(err)
	}()
	return read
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
	// Not a PathError, so that an entry which has gone is not taken for a missing export.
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
