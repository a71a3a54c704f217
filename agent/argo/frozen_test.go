package argo

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/frozen"
)

// readsParameter matches the calls by which a route reads its query.
var readsParameter = regexp.MustCompile(`\.(?:Query\.Get|Query\.Has|Flag|Regexp|number)\("([\w.]+)"`)

func TestFrozenRoutes(t *testing.T) {
	var names []string
	for _, r := range routes {
		if r.pattern != "/" {
			names = append(names, "route "+r.pattern)
		}
	}
	for code, number := range grpcCodes {
		names = append(names, fmt.Sprint("error ", code, " ", number))
	}
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range readsParameter.FindAllStringSubmatch(string(source), -1) {
			names = append(names, "query "+match[1])
		}
	}
	frozen.Check(t, "testdata/routes.golden", names)
}
