package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// releaseFrom makes a release in a new checkout whose files have a mode and a time, and returns its folder.
func releaseFrom(t *testing.T, mode os.FileMode, at time.Time) string {
	t.Chdir(t.TempDir())
	for _, name := range []string{"README.md", "CHANGELOG.md", "client/userns/weir.apparmor", "docs/cli.md", "docs/embed.go", "docs/.DS_Store", "examples/hello.yaml"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(name), mode), os.Chtimes(name, at, at)); err != nil {
			t.Fatal(err)
		}
	}
	out := t.TempDir()
	compile := func(version, goos, goarch string) (build, error) {
		return build{[]byte(version + goos + goarch), []byte("licences")}, nil
	}
	if err := release("v1", out, []string{"darwin/arm64", "linux/amd64"}, compile); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestArchivesAreTheSameFromAnyCheckout(t *testing.T) {
	first, second := releaseFrom(t, 0o644, time.Now()), releaseFrom(t, 0o700, time.Unix(1e9, 0))
	var sums string
	for _, name := range []string{"weir_v1_darwin_arm64.tar.gz", "weir_v1_linux_amd64.tar.gz"} {
		sums += fmt.Sprintf("%x  %s\n", sha256.Sum256(must(os.ReadFile(filepath.Join(first, name)))), name)
	}
	for _, out := range []string{first, second} {
		if diff := cmp.Diff(sums, string(must(os.ReadFile(filepath.Join(out, "SHA256SUMS"))))); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}

	var entries []string
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Join(first, "weir_v1_darwin_arm64.tar.gz")))))))
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		entries = append(entries, fmt.Sprintf("%s %o %s", must(header, err).Name, header.Mode, must(io.ReadAll(archive))))
	}
	want := []string{
		"weir_v1_darwin_arm64/weir 755 v1darwinarm64",
		"weir_v1_darwin_arm64/THIRD-PARTY-NOTICES.txt 644 licences",
		"weir_v1_darwin_arm64/CHANGELOG.md 644 CHANGELOG.md",
		"weir_v1_darwin_arm64/README.md 644 README.md",
		"weir_v1_darwin_arm64/weir.apparmor 644 client/userns/weir.apparmor",
		"weir_v1_darwin_arm64/docs/cli.md 644 docs/cli.md",
		"weir_v1_darwin_arm64/examples/hello.yaml 644 examples/hello.yaml",
	}
	if diff := cmp.Diff(want, entries); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryLinkedModuleHasItsLicence(t *testing.T) {
	testenv.Slow(t)
	t.Chdir("../..")
	text := string(must(notices(must(linkedModules(nil)))))
	for _, want := range []string{"======== github.com/hashicorp/raft v", "Mozilla Public License", "======== golang.org/x/sys v"} {
		if !strings.Contains(text, want) {
			t.Errorf("the notices lack %q", want)
		}
	}
	if _, err := notices([]module{{"unlicensed", t.TempDir()}}); err == nil {
		t.Error("a module without a licence was let through")
	}
}
