// Package frozen checks that no name which a release has promised disappears: commands, routes, stored fields.
//
// A golden file has one sorted line for each name, and lines are only ever added. A test that calls [Check] is named
// TestFrozen..., which is how `make generate` finds it; that sets WEIR_GENERATE=1, and Check then records what is new.
package frozen

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Generating reports whether `make generate` runs the test, which should then write its files.
func Generating() bool {
	return os.Getenv("WEIR_GENERATE") == "1"
}

// CheckGenerated fails the test unless the file at path holds want. Under `make generate` it writes the file instead.
// The name of a test that calls it must begin with TestGenerated, or `make generate` does not run it.
func CheckGenerated(t testing.TB, path, want string) {
	t.Helper()
	if Generating() {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is missing or out of date: run `make generate`", path)
	}
}

// Check fails the test if the file at path records a line that is not among names, or lacks one that is.
// Whatever must not change about a name, such as its type, belongs in its line. The order of names does not matter.
func Check(t testing.TB, path string, names []string) {
	t.Helper()
	if err := check(path, names, Generating()); err != nil {
		t.Error(err)
	}
}

// check compares names with the file at path. If record is set, it adds the new names to the file instead of reporting them.
func check(path string, names []string, record bool) error {
	for _, name := range names {
		if name == "" || strings.ContainsAny(name, "\r\n") {
			return listError("a name must be one line, and not empty:", []string{name})
		}
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })

	gone := listError(path+" promises these, and they are gone or changed. Programs and data that rely on a release must keep working:"+
		" bring each back, and add the new form beside it.", without(recorded, names))
	added := without(names, recorded)
	if record && len(added) > 0 {
		return errors.Join(gone, write(path, append(recorded, added...)))
	}
	return errors.Join(gone, listError(path+" lacks these. If they are to be kept for good, record them with `make generate`.", added))
}

// without returns the lines that are not among others, sorted and without duplicates.
func without(lines, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lines))), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	})
}

// listError returns an error that lists the lines under a heading, or nil if there are none.
func listError(heading string, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	return errors.New(heading + "\n\t" + strings.Join(lines, "\n\t"))
}

func write(path string, lines []string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	slices.Sort(lines)
	return os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644)
}
