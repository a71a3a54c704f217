// Package files reads the files that a user names, prints their faults, and sends their objects to an agent.
// Start reading at Load. overrides.go has the flags that change a workflow before it runs, and send.go the requests.
package files

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/local/results"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs/limits"
)

const stdinArgument = "-"

// Load reads and validates files, together with sources that are in memory already.
// A file that cannot be read is one of the bundle's faults, so that the user sees all faults at once.
func Load(env *command.Env, paths []string, options manifest.Options, sources ...manifest.Source) *manifest.Bundle {
	files, unread := ReadSources(env, paths)
	bundle := manifest.Load(slices.Concat(sources, files), options)
	bundle.Faults = slices.Concat(unread, bundle.Faults)
	return bundle
}

// ReadSources returns the files that can be read, and a fault for each other one.
func ReadSources(env *command.Env, paths []string) (sources []manifest.Source, unread []manifest.Fault) {
	for _, path := range paths {
		name := NameOf(path)
		if data, err := ReadFile(env, path); err != nil {
			unread = append(unread, manifest.Fault{File: name, Message: err.Error()})
		} else {
			sources = append(sources, manifest.Source{Name: name, Data: data})
		}
	}
	return sources, unread
}

// LoadValid is Load for commands that act on the files: it prints the faults, and fails if any is an error.
func LoadValid(env *command.Env, paths []string, options manifest.Options, sources ...manifest.Source) (*manifest.Bundle, error) {
	bundle := Load(env, paths, options, sources...)
	return bundle, ReportFaults(env, bundle.Faults)
}

// ReportFaults prints faults, and fails if any is an error.
func ReportFaults(env *command.Env, faults []manifest.Fault) error {
	PrintFaults(env.Stderr, faults)
	if n := len(textfile.Errors(faults)); n > 0 {
		return FoundFaults(n)
	}
	return nil
}

// FoundFaults is the error of a command that has printed n faults.
func FoundFaults(n int) error {
	return fmt.Errorf("found %s, so nothing was done", render.Count(n, "fault"))
}

// NameOf returns what messages call a file.
func NameOf(path string) string {
	if path == stdinArgument {
		return "stdin"
	}
	return path
}

// ReadFile reads a file, or standard input for "-". Its errors do not name the file.
func ReadFile(env *command.Env, path string) ([]byte, error) {
	data, err := readUpTo(env, path, limits.RequestBytes.Max+1)
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return data, cmp.Or(err, limits.RequestBytes.Check("the file", len(data)))
}

// readUpTo reads at most the first n bytes of a file, or of standard input for "-".
func readUpTo(env *command.Env, path string, n int) ([]byte, error) {
	source := env.Stdin
	if path != stdinArgument {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	return io.ReadAll(io.LimitReader(source, int64(n)))
}

// ExpandFolders replaces each folder by the YAML and JSON files in and below it.
// It leaves out hidden files, stubs, and what a run has written.
func ExpandFolders(paths []string) ([]string, error) {
	var files []string
	for _, root := range paths {
		if info, err := os.Stat(root); root == stdinArgument || err != nil || !info.IsDir() {
			files = append(files, root)
			continue
		}
		before := len(files)
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			ignored := path != "." && (strings.HasPrefix(filepath.Base(path), ".") || results.Owns(filepath.Join(root, path)))
			switch {
			case err != nil:
				return err
			case ignored && entry.IsDir():
				return fs.SkipDir
			case !ignored && !entry.IsDir() && isManifest(entry.Name()):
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

// isManifest tells by its name whether a file holds objects. A file of stubs, which is named stubs.yaml or *.stubs.yaml, does not.
func isManifest(name string) bool {
	name = "." + strings.ToLower(name)
	extension := filepath.Ext(name)
	return slices.Contains([]string{".yaml", ".yml", ".json"}, extension) && !strings.HasSuffix(name, ".stubs"+extension)
}

// PrintFaults prints each fault as file:line:column: message.
func PrintFaults(to *command.Stream, faults []manifest.Fault) {
	for _, fault := range faults {
		color := render.Red
		if fault.Warning {
			color = render.Yellow
		}
		line := fault.String()
		if fault.Line == 0 {
			line = fault.File + ": " + fault.Message
		}
		PrintFault(to, color, line)
	}
}

// PrintFault prints a line with its place, which ends at the first ": ", in colour.
func PrintFault(to *command.Stream, color render.Color, line string) {
	line = render.OneLine(line)
	place, _, _ := strings.Cut(line, ": ")
	to.Print(to.Style().Paint(color, place) + line[len(place):])
}
