package artifact

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// export reads what a task has left, and refuses what could not be loaded again.
type export struct {
	*tar.Reader
	top    *tar.Header
	budget budget
}

func readExport(tarball io.Reader) (*export, error) {
	e := &export{Reader: tar.NewReader(tarball)}
	var err error
	e.top, err = e.next()
	if err != nil {
		return nil, err
	}
	if e.top == nil {
		return nil, errors.New("nothing was handed over")
	}
	if !e.isFolder() && e.top.Typeflag != tar.TypeReg {
		return nil, errors.New("it is neither a regular file nor a folder")
	}
	return e, nil
}

func (e *export) isFolder() bool { return e.top.Typeflag == tar.TypeDir }

// next returns an entry with a clean name, and with nothing of the host's users. After the last it returns nil.
func (e *export) next() (*tar.Header, error) {
	h, err := e.Next()
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken stream, not its end
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	name, err := entryName(h.Name)
	if err != nil {
		return nil, err
	}
	clean := &tar.Header{Typeflag: h.Typeflag, Name: name, Linkname: h.Linkname, Mode: h.Mode & 0o777, ModTime: h.ModTime}
	if h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeGNUSparse {
		clean.Typeflag, clean.Size = tar.TypeReg, h.Size
	}
	if err := limits.ArtifactBytes.Check("its size", int(clean.Size)); err != nil {
		return nil, err
	}
	e.budget.bytes += int(clean.Size)
	// A folder counts twice when it is unpacked: as an entry, and as something made.
	if h.Typeflag == tar.TypeDir {
		e.budget.entries++
	}
	return clean, errors.Join(e.budget.addEntry(), limits.ArtifactBytes.Check("its size", e.budget.bytes))
}

// each visits the files, folders and links, from the top entry on. FIFOs and devices hold no data, and are left out.
func (e *export) each(visit func(*tar.Header) error) error {
	for h := e.top; h != nil; {
		switch h.Typeflag {
		case tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink:
			if err := visit(h); err != nil {
				return err
			}
		}
		var err error
		h, err = e.next()
		if err != nil {
			return err
		}
	}
	return nil
}

// pack writes the stored form.
func (e *export) pack(w io.Writer, packing structs.Packing, level *int32) error {
	switch {
	case packing == structs.PackingZip:
		return e.writeZip(w)
	case packing != structs.PackingNone:
		return e.writeTarGzip(w, level)
	case e.isFolder():
		return e.writeTar(w)
	default:
		_, err := io.Copy(w, e)
		return err
	}
}

func (e *export) writeTarGzip(w io.Writer, level *int32) error {
	effort := gzip.DefaultCompression
	if level != nil {
		effort = int(*level)
	}
	packed, err := gzip.NewWriterLevel(w, effort)
	if err != nil {
		return fmt.Errorf("the compressionLevel %d is not between -2 and 9", effort)
	}
	if err := e.writeTar(packed); err != nil {
		return err
	}
	return packed.Close()
}

func (e *export) writeTar(w io.Writer) error {
	// Its headers count too when it is unpacked.
	archive, buffer := tar.NewWriter(io.MultiWriter(new(sizeLimit), w)), make([]byte, bufferBytes)
	err := e.each(func(h *tar.Header) error {
		entry := *h
		if h.Typeflag == tar.TypeDir {
			entry.Name += "/"
		}
		if err := archive.WriteHeader(&entry); err != nil {
			return err
		}
		_, err := io.CopyBuffer(archive, e, buffer)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

// zipEntryBytes is the most that an entry takes in the index, besides its name.
const zipEntryBytes = 96

func (e *export) writeZip(w io.Writer) error {
	archive, buffer, index := zip.NewWriter(w), make([]byte, bufferBytes), bufferBytes
	err := e.each(func(h *tar.Header) error {
		index += zipEntryBytes + len(h.Name)
		if err := limits.ZipIndexBytes.Check("its index", index); err != nil {
			return err
		}
		entry := &zip.FileHeader{Name: h.Name, Method: zip.Deflate, Modified: h.ModTime}
		entry.SetMode(h.FileInfo().Mode())
		var content io.Reader = e
		switch h.Typeflag {
		case tar.TypeDir:
			entry.Name += "/"
		case tar.TypeSymlink:
			content = strings.NewReader(h.Linkname)
		case tar.TypeLink:
			return linkRefusal(h, "a zip file")
		}
		to, err := archive.CreateHeader(entry)
		if err == nil {
			_, err = io.CopyBuffer(to, content, buffer)
		}
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

func linkRefusal(h *tar.Header, where string) error {
	kind := "symbolic"
	if h.Typeflag == tar.TypeLink {
		kind = "hard"
	}
	return fmt.Errorf("%.200q is a %s link, which %s cannot hold: use archive: {tar: {}}", h.Name, kind, where)
}
