package transport

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/frozen"
)

// Agents of two releases call each other during an upgrade.
func TestFrozenMethods(t *testing.T) {
	declaration := regexp.MustCompile(`Method\[.*\] += "(.*)"`)
	paths, _ := filepath.Glob("*.go")
	var names []string
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(path, "_test.go") {
			for _, match := range declaration.FindAllSubmatch(source, -1) {
				names = append(names, string(match[1]))
			}
		}
	}
	frozen.Check(t, filepath.Join("testdata", "methods.txt"), names)
}
