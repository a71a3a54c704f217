package artifact

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Save packs and stores an output, which comes as a plain tarball with one top entry.
// It returns the artifact with its size and checksum, once that is durable.
func (s *Store) Save(ctx context.Context, out *structs.ArtifactOutput, tarball io.Reader) (structs.Artifact, error) {
	saved := out.Artifact
	if err := s.save(ctx, out, contextReader{ctx, tarball}, &saved); err != nil {
		return out.Artifact, driver.FileError(fmt.Sprintf("saving the artifact %q", out.Name), err)
	}
	return saved, nil
}

func (s *Store) save(ctx context.Context, out *structs.ArtifactOutput, tarball io.Reader, saved *structs.Artifact) (err error) {
	defer panics.Recover(&err)
	source, err := newPacker(tarball)
	if err != nil {
		return err
	}
	saved.Folder = source.isFolder()
	b, err := s.openBackend(msg.ArtifactRequest{ArtifactOrder: structs.ArtifactOrder{Artifact: *saved, Credentials: out.Credentials}})
	if err != nil {
		return err
	}
	defer b.Close()
	if saved.IsTree() && out.Address().Repository {
		saved.Bytes, saved.SHA256 = 0, "" // Many objects have no one size or checksum.
		return uploadFolder(ctx, b, out.Address(), source)
	}
	return b.Put(ctx, out.Address().Key, func(w io.Writer) error {
		sum := newDigest()
		buffered := bufio.NewWriterSize(io.MultiWriter(sum, w), bufferBytes)
		if err := source.pack(buffered, out.Packing, out.Level); err != nil {
			return err
		}
		err := buffered.Flush()
		saved.Bytes, saved.SHA256 = int64(sum.bytes), sum.hex()
		return err
	})
}

// packer reads the tarball of a task's output, and writes its stored form. It refuses anything that could not be loaded again.
type packer struct {
	*tar.Reader
	// top is the first entry: the output's own file or folder.
	top   *tar.Header
	tally tally
}

func newPacker(tarball io.Reader) (*packer, error) {
	p := &packer{Reader: tar.NewReader(tarball), tally: tally{sizeName: storedSize}}
	var err error
	if p.top, err = p.nextEntry(); err != nil {
		return nil, err
	}
	if p.top == nil {
		return nil, errors.New("nothing was handed over")
	}
	if !p.isFolder() && p.top.Typeflag != tar.TypeReg {
		return nil, errors.New("it is neither a regular file nor a folder")
	}
	return p, nil
}

func (p *packer) isFolder() bool { return p.top.Typeflag == tar.TypeDir }

// nextEntry returns a header with a clean name, and without the host's owners. After the last entry it returns nil.
func (p *packer) nextEntry() (*tar.Header, error) {
	h, err := p.Next()
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken stream, not its end
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	name, err := cleanEntryName(h.Name)
	if err != nil {
		return nil, err
	}
	clean := &tar.Header{Typeflag: h.Typeflag, Name: name, Linkname: h.Linkname, Mode: h.Mode & 0o777, ModTime: h.ModTime}
	if h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeGNUSparse {
		clean.Typeflag, clean.Size = tar.TypeReg, h.Size
	}
	if err := limits.ArtifactBytes.Check(storedSize, int(clean.Size)); err != nil {
		return nil, err
	}
	// Unpacking counts a folder twice: when it reads the entry, and when it makes the folder.
	if h.Typeflag == tar.TypeDir {
		p.tally.entries++
	}
	return clean, errors.Join(p.tally.addEntry(), p.tally.addBytes(int(clean.Size)))
}

// eachEntry visits the files, folders and links, from the top entry on. FIFOs and devices hold no data, and are left out.
func (p *packer) eachEntry(visit func(*tar.Header) error) (err error) {
	for h := p.top; h != nil; {
		switch h.Typeflag {
		case tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink:
			if err := visit(h); err != nil {
				return err
			}
		}
		if h, err = p.nextEntry(); err != nil {
			return err
		}
	}
	return nil
}

// pack writes the stored form.
func (p *packer) pack(w io.Writer, packing structs.Packing, level *int32) error {
	switch {
	case packing == structs.PackingZip:
		return p.writeZip(w)
	case packing != structs.PackingNone:
		return p.writeTarGzip(w, level)
	case p.isFolder():
		return p.writeTar(w)
	}
	return p.writeFile(w)
}

// writeFile writes the content of the current entry.
func (p *packer) writeFile(w io.Writer) error {
	_, err := io.Copy(w, p)
	return err
}

func (p *packer) writeTarGzip(w io.Writer, level *int32) error {
	gzipLevel := gzip.DefaultCompression
	if level != nil {
		gzipLevel = int(*level)
	}
	packed, err := gzip.NewWriterLevel(w, gzipLevel)
	if err != nil {
		return fmt.Errorf("the compressionLevel %d is not between -2 and 9", gzipLevel)
	}
	if err := p.writeTar(packed); err != nil {
		return err
	}
	return packed.Close()
}

func (p *packer) writeTar(w io.Writer) error {
	// Unpacking counts a tarball's headers towards the limit too, so the whole stream is counted here.
	archive := tar.NewWriter(io.MultiWriter(&tally{sizeName: storedSize}, w))
	buffer := make([]byte, bufferBytes)
	err := p.eachEntry(func(h *tar.Header) error {
		entry := *h
		if h.Typeflag == tar.TypeDir {
			entry.Name += "/"
		}
		if err := archive.WriteHeader(&entry); err != nil {
			return err
		}
		_, err := io.CopyBuffer(archive, p, buffer)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

// zipEntryBytes is the most that an entry takes in a zip file's index, besides its name.
const zipEntryBytes = 96

func (p *packer) writeZip(w io.Writer) error {
	archive := zip.NewWriter(w)
	buffer := make([]byte, bufferBytes)
	index := bufferBytes // This margin covers what unzip reads while it looks for the index.
	err := p.eachEntry(func(h *tar.Header) error {
		index += zipEntryBytes + len(h.Name)
		if err := limits.ZipIndexBytes.Check("its index", index); err != nil {
			return err
		}
		entry := &zip.FileHeader{Name: h.Name, Method: zip.Deflate, Modified: h.ModTime}
		entry.SetMode(h.FileInfo().Mode())
		var content io.Reader = p
		switch h.Typeflag {
		case tar.TypeDir:
			entry.Name += "/"
		case tar.TypeSymlink:
			content = strings.NewReader(h.Linkname)
		case tar.TypeLink:
			return linkError(h, "a zip file")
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

func linkError(h *tar.Header, where string) error {
	kind := "symbolic"
	if h.Typeflag == tar.TypeLink {
		kind = "hard"
	}
	return fmt.Errorf("%.200q is a %s link, which %s cannot hold: use archive: {tar: {}}", h.Name, kind, where)
}
