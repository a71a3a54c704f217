package docker

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
)

// fetch returns the engine's tarball of what is at a path, or of what a link there leads to.
func (s *sandbox) fetch(name string) (client.CopyFromContainerResult, error) {
	place := driver.Resolve(s.dir, name)
	for range driver.MaxLinks {
		found, err := s.copyFrom(place)
		switch {
		case err != nil && isMissingFile(err):
			return found, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
		case err != nil:
			return found, s.driver.wrapError("reading from the container", err)
		case found.Stat.Mode&fs.ModeSymlink == 0:
			return found, nil
		}
		_ = found.Content.Close()
		place = driver.Resolve(path.Dir(place), found.Stat.LinkTarget)
	}
	return client.CopyFromContainerResult{}, &fs.PathError{Op: "open", Path: name, Err: syscall.ELOOP}
}

// copyFrom waits for the tarball's first byte, because only then has the engine finished looking up the container's mounts.
func (s *sandbox) copyFrom(place string) (found client.CopyFromContainerResult, _ error) {
	err := s.withoutSwaps(func() (err error) {
		// There is no timeout, since an artifact may be of any size.
		if found, err = s.driver.api.CopyFromContainer(context.Background(), s.id, client.CopyFromContainerOptions{SourcePath: place}); err != nil {
			return err
		}
		content := bufio.NewReader(found.Content)
		_, _ = content.Peek(1) // Any error shows again at the next read.
		found.Content = stream{content, found.Content}
		return nil
	})
	return found, err
}

// isMissingFile tells a missing file from a missing container, for which the engine has the same status.
func isMissingFile(err error) bool {
	text := strings.ToLower(err.Error())
	return errdefs.IsNotFound(err) && !strings.Contains(text, "no such container") || strings.HasSuffix(text, syscall.ENOTDIR.Error())
}

func (s *sandbox) Open(name string) (io.ReadCloser, error) {
	tarball, err := s.Export(name)
	if err != nil {
		return nil, err
	}
	archive := tar.NewReader(tarball)
	header, err := archive.Next()
	switch {
	case err == nil && header.Typeflag == tar.TypeReg:
		return stream{archive, tarball}, nil
	case err == nil && header.Typeflag == tar.TypeDir:
		err = errors.New("it is a folder, not a file")
	case err == nil || errors.Is(err, io.EOF):
		err = errors.New("it is not a regular file")
	}
	_ = tarball.Close()
	return nil, err
}

func (s *sandbox) Export(name string) (io.ReadCloser, error) {
	base := path.Base(driver.Resolve(s.dir, name))
	if base == "/" {
		return nil, errors.New("the root of a container cannot be exported")
	}
	if s.info.podman {
		return s.exportFromPodman(name, base)
	}
	found, err := s.fetch(name)
	if err != nil {
		return nil, err
	}
	// The top entry needs a new name only if a link was followed.
	if found.Stat.Name == base {
		return found.Content, nil
	}
	return driver.WriteTarball(func(to *tar.Writer) error {
		defer found.Content.Close()
		return copyAs(to, found.Content, base, nil)
	}), nil
}

// copyAs copies a tarball, and renames its top entry to top. It leaves out the entries whose new names lie within omitted.
func copyAs(to *tar.Writer, tarball io.Reader, top string, omitted []string) error {
	from := tar.NewReader(tarball)
	rename := func(name string) string {
		if _, rest, below := strings.Cut(name, "/"); below {
			return top + "/" + rest
		}
		return top
	}
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		// The new names may not fit the old format.
		header.Name, header.Format = rename(header.Name), tar.FormatPAX
		if slices.ContainsFunc(omitted, func(folder string) bool { return driver.Within(header.Name, folder) }) {
			continue
		}
		if header.Typeflag == tar.TypeLink {
			header.Linkname = rename(header.Linkname)
		}
		if err := to.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
	}
}
