package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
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
			return add(name, 0o644, data)
		}))
	}
	if err := errors.Join(err, archive.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}

// module is a third-party module that is linked into the program.
type module struct{ name, dir string }

var licenceFile = regexp.MustCompile(`(?i)^(licen[sc]e|copying|notice|patents)([.-](txt|md|mit|apache|bsd))?$`)

// linkedModules lists the modules that the program for a platform is built from.
func linkedModules(env []string) ([]module, error) {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}|{{.Dir}}{{end}}{{end}}`
	listed, err := goCommand(env, "list", "-deps", "-f", format, ".").Output()
	var modules []module
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(string(listed), "\n"))) {
		if name, dir, found := strings.Cut(line, "|"); found {
			modules = append(modules, module{name, dir})
		}
	}
	return modules, err
}

// notices joins the modules' licence files, since their terms require that they are distributed with the program.
func notices(modules []module) ([]byte, error) {
	// Go's own licence is named rather than copied, since some packagers move it out of Go's folder.
	text := []byte("Weir is built with the modules below, whose source is at their paths, and with Go, which has the licence of golang.org/x/sys.\n")
	for _, m := range modules {
		entries, err := os.ReadDir(m.dir)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.IsDir() || !licenceFile.MatchString(e.Name()) })
		if len(entries) == 0 {
			return nil, fmt.Errorf("%s has no licence file in %s", m.name, m.dir)
		}
		for _, entry := range entries {
			licence, err := os.ReadFile(filepath.Join(m.dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n======== %s: %s\n\n%s", m.name, entry.Name(), licence)
		}
	}
	return text, nil
}
