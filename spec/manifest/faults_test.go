package manifest_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/textfile"
)

var expectation = regexp.MustCompile(` #[!?] `)

// Each file under testdata/faults marks its own faults: "#! text" is an error on that line whose
// message holds the text, and "#? text" a warning. Any other error fails the test.
func TestFaults(t *testing.T) {
	files, err := filepath.Glob("testdata/faults/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no files: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			var (
				want     []manifest.Fault
				unmarked []string
			)
			for i, line := range strings.Split(readFile(t, file), "\n") {
				parts, marks := expectation.Split(line, -1), expectation.FindAllString(line, -1)
				unmarked = append(unmarked, parts[0])
				for j, mark := range marks {
					want = append(want, manifest.Fault{File: file, Point: textfile.Point{Line: i + 1}, Message: parts[j+1], Warning: mark == " #? "})
				}
			}
			source := manifest.Source{Name: file, Data: []byte(strings.Join(unmarked, "\n"))}
			for _, got := range manifest.Load([]manifest.Source{source}, manifest.Options{}).Faults {
				i := slices.IndexFunc(want, func(f manifest.Fault) bool {
					return f.Line == got.Line && f.Warning == got.Warning && strings.Contains(got.Message, f.Message)
				})
				if i >= 0 {
					want = slices.Delete(want, i, i+1)
				} else if !got.Warning {
					t.Errorf("unexpected: %s", got)
				}
			}
			for _, f := range want {
				t.Errorf("missing: %s", f)
			}
		})
	}
}

func readFile(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
