package artifact

import (
	"archive/tar"
	"archive/zip"
	"compress/flate"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/weirflow/weir/client/artifact/gunzip"
	"github.com/weirflow/weir/structs/limits"
)

// bufferBytes is the size of the buffers for copying.
const bufferBytes = 128 << 10

// errLinkedOutside means that a subPath cannot be unpacked without the rest of its tarball.
var errLinkedOutside = errors.New("a hard link leads to an entry that was skipped")

// within reports whether an entry is at or below subPath, which is counted from the tarball's top entry.
func within(name, subPath string) bool {
	_, below, _ := strings.Cut(name, "/")
	return subPath == "" || below == subPath || strings.HasPrefix(below, subPath+"/")
}

// untar unpacks a plain tarball, or only what is within subPath.
func (t *tree) untar(tarball io.Reader, subPath string) error {
	// Headers and skipped entries take no room on disk, but the whole stream has a limit too, so that it cannot go on for ever.
	stream := io.TeeReader(tarball, &tally{sizeName: unpackedSize})
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken stream, not its end
			// Read on to the end, where gzip's checksum is, and so that the digest sees every byte.
			_, err = io.Copy(io.Discard, stream)
			return err
		}
		if err != nil {
			return err
		}
		if err := t.tally.addEntry(); err != nil {
			return err
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		name, err := cleanEntryName(header.Name)
		if err == nil && within(name, subPath) {
			err = t.addTarEntry(name, header, archive, subPath)
		}
		if err != nil {
			return err
		}
	}
}

func (t *tree) addTarEntry(name string, header *tar.Header, content io.Reader, subPath string) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return t.addFolder(name, fs.FileMode(header.Mode))
	case tar.TypeReg, tar.TypeGNUSparse:
		if err := limits.ArtifactBytes.Check(unpackedSize, int(header.Size)); err != nil {
			return err
		}
		return t.addFile(name, fs.FileMode(header.Mode), header.ModTime, content)
	case tar.TypeSymlink:
		return t.addSymlink(name, header.Linkname)
	case tar.TypeLink:
		target, err := cleanEntryName(header.Linkname)
		if err != nil {
			return err
		}
		if !within(target, subPath) {
			return errLinkedOutside
		}
		return t.addHardLink(name, target)
	default:
		return specialFileError(name)
	}
}

func specialFileError(name string) error {
	return fmt.Errorf("the entry %.200q is not a file, a folder or a link", name)
}

func (t *tree) untarGzip(packed io.Reader) error {
	tarball, err := gunzip.NewReader(packed)
	if isMalformed(err) {
		return fmt.Errorf("it is not a gzipped tarball: %w", err)
	}
	if err != nil {
		return err
	}
	return t.untar(tarball, "")
}

// zipIndex bounds what is read of a zip file while it is opened, since its index is kept in memory.
type zipIndex struct {
	file   io.ReaderAt
	read   int
	opened bool
}

func (z *zipIndex) ReadAt(p []byte, offset int64) (int, error) {
	if !z.opened {
		z.read += len(p)
		if err := limits.ZipIndexBytes.Check("its index", z.read); err != nil {
			return 0, err
		}
	}
	return z.file.ReadAt(p, offset)
}

func (t *tree) unzip(ctx context.Context, file io.ReaderAt, size int64) error {
	index := &zipIndex{file: file}
	archive, err := zip.NewReader(index, size)
	if err != nil {
		return err
	}
	index.opened = true
	for _, entry := range archive.File {
		if err := errors.Join(context.Cause(ctx), t.tally.addEntry()); err != nil {
			return err
		}
		if err := t.addZipEntry(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) addZipEntry(ctx context.Context, entry *zip.File) error {
	name, err := cleanEntryName(entry.Name)
	if err != nil {
		return err
	}
	mode := zipMode(entry)
	if mode.IsDir() {
		return t.addFolder(name, mode)
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	switch mode.Type() {
	case 0: // a regular file
		return t.addFile(name, mode, entry.Modified, contextReader{ctx, content})
	case fs.ModeSymlink:
		target, err := io.ReadAll(io.LimitReader(content, int64(limits.ArtifactNameBytes.Max)+1))
		if err := errors.Join(err, limits.ArtifactNameBytes.Check("the target of a link", len(target))); err != nil {
			return err
		}
		return t.addSymlink(name, string(target))
	default:
		return specialFileError(name)
	}
}

// zipMode gives the usual permissions to an entry from a system that has none.
func zipMode(entry *zip.File) fs.FileMode {
	mode := entry.Mode()
	switch {
	case entry.ExternalAttrs>>16 != 0: // The upper half has the Unix mode.
		return mode
	case mode.IsDir():
		return fs.ModeDir | 0o755
	default:
		return 0o644
	}
}

// isMalformed reports whether err is the fault of an archive's bytes.
func isMalformed(err error) bool {
	known := []error{io.EOF, io.ErrUnexpectedEOF, tar.ErrHeader, gzip.ErrHeader, gzip.ErrChecksum, zip.ErrFormat, zip.ErrChecksum}
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	return corrupt || slices.ContainsFunc(known, func(target error) bool { return errors.Is(err, target) })
}
