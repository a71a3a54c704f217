package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"
)

// packedAt stands in for every file's time. It is not 1970, which GNU tar calls implausibly old.
var packedAt = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// pack returns a gzipped tarball of one folder, which holds the build and the named files and folders of
// source. It ignores their times, owners and modes, so that the result is reproducible.
func pack(folder string, built build, source fs.FS, names []string) ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	add := func(name string, mode int64, data []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: path.Join(folder, name), Mode: mode, Size: int64(len(data)), ModTime: packedAt}); err != nil {
			return err
		}
		_, err := archive.Write(data)
		return err
	}
	err := errors.Join(add("weir", 0o755, built.program), add("THIRD-PARTY-NOTICES.txt", 0o644, built.notices))
	for _, root := range names {
		err = errors.Join(err, fs.WalkDir(source, root, func(name string, entry fs.DirEntry, err error) error {
			// Hidden files are left by editors and the Finder, and Go source is of no use beside the program.
			if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || path.Ext(name) == ".go" {
				return err
			}
			data, err := fs.ReadFile(source, name)
			if err != nil {
				return err
			}
			return add(path.Base(root)+strings.TrimPrefix(name, root), 0o644, data)
		}))
	}
	if err := errors.Join(err, archive.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}
