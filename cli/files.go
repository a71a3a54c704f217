package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/cli/results"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/structs/limits"
)

const (
	stdinArgument = "-"
	stdinName     = "stdin"
)

// load reads and validates files. Those that cannot be read are among the bundle's faults, so that all are told at once.
func (a *app) load(paths []string, options manifest.Options, sources ...manifest.Source) *manifest.Bundle {
	files, unread := a.read(paths)
	bundle := manifest.Load(slices.Concat(sources, files), options)
	bundle.Faults = slices.Concat(unread, bundle.Faults)
	return bundle
}

func (a *app) read(paths []string) (sources []manifest.Source, unread []manifest.Fault) {
	for _, path := range paths {
		name := fileName(path)
		if data, err := a.readFile(path); err != nil {
			unread = append(unread, manifest.Fault{File: name, Message: err.Error()})
		} else {
			sources = append(sources, manifest.Source{Name: name, Data: data})
		}
	}
	return sources, unread
}

// loadValid is load for commands that act on the files: it prints the faults, and fails if any is an error.
func (a *app) loadValid(paths []string, options manifest.Options, sources ...manifest.Source) (*manifest.Bundle, error) {
	bundle := a.load(paths, options, sources...)
	if err := a.refuse(bundle.Faults); err != nil {
		return nil, err
	}
	return bundle, nil
}

// refuse prints faults, and fails if any is an error.
func (a *app) refuse(faults []manifest.Fault) error {
	printFaults(a.stderr, faults)
	if n := len((&manifest.Bundle{Faults: faults}).Errors()); n > 0 {
		return foundFaults(n)
	}
	return nil
}

func foundFaults(n int) error {
	return fmt.Errorf("found %s, so nothing was done", render.Count(n, "fault"))
}

// fileName is what faults call a file.
func fileName(path string) string {
	if path == stdinArgument {
		return stdinName
	}
	return path
}

// readFile reads a file, or standard input for "-". Its errors leave the name to the caller.
func (a *app) readFile(path string) (data []byte, err error) {
	defer func() {
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err
		}
	}()
	source := a.stdin
	if path != stdinArgument {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	data, err = io.ReadAll(io.LimitReader(source, int64(limits.RequestBytes.Max)+1))
	if err != nil {
		return nil, err
	}
	return data, limits.RequestBytes.Check("the file", len(data))
}

// expandFolders replaces each folder by the YAML and JSON files in and below it.
// It leaves out hidden ones, stubs, and what a run has written.
func expandFolders(paths []string) ([]string, error) {
	var files []string
	for _, root := range paths {
		if info, err := os.Stat(root); root == stdinArgument || err != nil || !info.IsDir() {
			files = append(files, root)
			continue
		}
		before := len(files)
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			hidden := path != "." && (strings.HasPrefix(filepath.Base(path), ".") || results.Owns(filepath.Join(root, path)))
			switch {
			case err != nil:
				return err
			case hidden && entry.IsDir():
				return fs.SkipDir
			case !hidden && !entry.IsDir() && isManifest(entry.Name()):
				files = append(files, filepath.Join(root, path))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", root, err)
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s holds no .yaml, .yml or .json file", root)
		}
	}
	return files, nil
}

// isManifest goes by a file's name. That of a stubs file is stubs.yaml, or ends in .stubs.yaml.
func isManifest(name string) bool {
	name = "." + strings.ToLower(name)
	extension := filepath.Ext(name)
	return slices.Contains([]string{".yaml", ".yml", ".json"}, extension) && !strings.HasSuffix(name, ".stubs"+extension)
}

func printFaults(to *stream, faults []manifest.Fault) {
	for _, fault := range faults {
		color := render.Red
		if fault.Warning {
			color = render.Yellow
		}
		line := fault.String()
		if fault.Line == 0 {
			line = fault.File + ": " + fault.Message
		}
		printFault(to, color, line)
	}
}

func printFault(to *stream, color render.Color, line string) {
	line = render.OneLine(line)
	place, _, _ := strings.Cut(line, ": ")
	to.print(to.style().Paint(color, place) + line[len(place):])
}
