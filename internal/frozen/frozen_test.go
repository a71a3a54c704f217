package frozen

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLinesAreOnlyAdded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "testdata", "names.txt")
	for _, step := range []struct {
		story  string
		names  []string
		record bool
		fault  string
		file   string
	}{
		{"a missing file is not written unasked", []string{"b"}, false, "`make generate`.\n\tb", ""},
		{"names are recorded in order, each once", []string{"c", "b", "c"}, true, "", "b\nc\n"},
		{"the same names pass", []string{"c", "b"}, false, "", "b\nc\n"},
		{"a new name fails", []string{"a", "b", "c"}, false, "`make generate`.\n\ta", "b\nc\n"},
		{"a lost name fails", []string{"b"}, false, "beside it.\n\tc", "b\nc\n"},
		{"recording keeps a lost name, and still fails", []string{"a", "b"}, true, "beside it.\n\tc", "a\nb\nc\n"},
		{"a name of two lines is refused", []string{"a", "b", "c", "d\ne"}, true, "one line, and not empty:\n\td\ne", "a\nb\nc\n"},
	} {
		err := check(path, step.names, step.record)
		if (err == nil) != (step.fault == "") || err != nil && !strings.HasSuffix(err.Error(), step.fault) {
			t.Errorf("%s: got %v, want %q at the end", step.story, err, step.fault)
		}
		if file, _ := os.ReadFile(path); string(file) != step.file {
			t.Errorf("%s: the file holds %q, want %q", step.story, file, step.file)
		}
	}
}
