// Dist builds the release archives for `make dist`. It is in Go because tar and sha256sum differ between Linux and macOS.
// The same source and Go version give the same bytes, whoever builds them, wherever and whenever.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// extraFiles are the files and folders that each archive has beside the program. Each loses the folders above it.
var extraFiles = []string{"CHANGELOG.md", "README.md", "client/userns/weir.apparmor", "docs", "examples"}

func main() {
	log.SetFlags(0)
	version := flag.String("version", "", "the version to name the archives by, and to link in")
	out := flag.String("out", "", "the folder to write to")
	flag.Parse()
	if *version == "" || *out == "" || flag.NArg() == 0 {
		log.Fatal("usage: dist -version VERSION -out FOLDER OS/ARCH...; outside a git clone, run `make dist VERSION=v1.2.3`")
	}
	if err := release(*version, *out, flag.Args(), compile); err != nil {
		log.Fatal(err)
	}
}

// build is the program for one platform, and the licences of what is linked into it.
type build struct{ program, notices []byte }

type compiler func(version, goos, goarch string) (build, error)

// release writes an archive for each platform. It writes SHA256SUMS last, so a folder that has that file is complete.
func release(version, out string, platforms []string, compile compiler) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		goos, goarch, ok := strings.Cut(platform, "/")
		if !ok {
			return fmt.Errorf("%q is not OS/ARCH", platform)
		}
		built, err := compile(version, goos, goarch)
		if err != nil {
			return fmt.Errorf("building for %s: %w", platform, err)
		}
		folder := fmt.Sprintf("weir_%s_%s_%s", version, goos, goarch)
		archive, err := pack(folder, built, os.DirFS("."), extraFiles)
		if err != nil {
			return err
		}
		name := folder + ".tar.gz"
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		log.Print(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// compile builds the program for one platform, and collects the licences of the modules that it links.
func compile(version, goos, goarch string) (b build, err error) {
	scratch, err := os.MkdirTemp("", "weir-dist-")
	if err != nil {
		return b, err
	}
	defer os.RemoveAll(scratch)
	// GOFLAGS is set to something harmless, because Go would replace an empty one with the setting of `go env -w`.
	env := []string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + goarch, "GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly"}
	program, flags := filepath.Join(scratch, "weir"), "-s -w -X github.com/weirflow/weir/cli.linkedVersion="+version
	if err := goCommand(env, "build", "-trimpath", "-buildvcs=false", "-o", program, "-ldflags", flags, ".").Run(); err != nil {
		return b, err
	}
	modules, err := linkedModules(env)
	if err == nil {
		b.notices, err = notices(modules)
	}
	if err == nil {
		b.program, err = os.ReadFile(program)
	}
	return b, err
}

// goCommand returns a go command with extra variables. It uses the same toolchain as `go run`, which puts itself first on the PATH.
func goCommand(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	return cmd
}
