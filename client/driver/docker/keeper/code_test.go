package keeper

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/frozen"
)

// hexLine matches the bytes in a line of the dump that ends the assembler's listing.
var hexLine = regexp.MustCompile(`(?m)^\t0x[0-9a-f]{4}((?: [0-9a-f]{2}\b)+)`)

func TestGeneratedCodeIsAssembledFromItsSource(t *testing.T) {
	source := "// Code generated from asm/ by `make generate`. DO NOT EDIT.\n\npackage keeper\n"
	for _, architecture := range []string{"amd64", "arm64"} {
		assembler := exec.Command("go", "tool", "asm", "-p", "keeper", "-S", "-o", filepath.Join(t.TempDir(), "object"), "asm/"+architecture+".s")
		assembler.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+architecture)
		listing, err := assembler.CombinedOutput()
		if err != nil {
			t.Fatalf("%v:\n%s", err, listing)
		}
		code := ""
		for _, line := range hexLine.FindAllSubmatch(listing, -1) {
			code += strings.ReplaceAll(string(line[1]), " ", `\x`)
		}
		source += fmt.Sprintf("\nconst %s = \"%s\"\n", architecture, code)
	}
	frozen.CheckGenerated(t, "code.go", source)
}
