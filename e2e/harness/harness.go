// Package harness builds the weir binary and drives it as a user would. Start with Shell, which runs commands, and Dev,
// which starts an agent. Everything that it starts listens on loopback and ends with the test.
package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
)

// waitTimeout bounds every wait. It is long because it only has to tell a hang from a busy machine.
const waitTimeout = 2 * time.Minute

// root is the repository's folder, and binary is the weir that Main has built.
var root, binary string

// Main builds the binary, runs the tests and returns their exit code. Call it from TestMain.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "weir-e2e-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building weir:", err)
		return 1
	}
	return m.Run()
}

func build(dir string) error {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	root, binary = filepath.Dir(strings.TrimSpace(string(module))), filepath.Join(dir, "weir")
	return run(root, "go", "build", "-buildvcs=false", "-o", binary, ".")
}

// touchSources makes go test's cached results depend on the binary's sources, since the cache notes the folders that a test reads.
var touchSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
})

// Path returns the absolute path of a file of the repository.
func Path(parts ...string) string { return filepath.Join(root, filepath.Join(parts...)) }

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Until polls a condition until it holds, and fails the test if that takes too long.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end, pause := time.Now().Add(waitTimeout), time.Millisecond; !holds(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// firstReleaseCommit is the commit of the first release, which writes format 1.
const firstReleaseCommit = "73705b3"

// FirstRelease returns the path of the first release's binary, which it builds from the repository's history.
func FirstRelease(t testing.TB) string {
	t.Helper()
	if err := run(root, "git", "cat-file", "-e", firstReleaseCommit+"^{commit}"); err != nil {
		testenv.Lacks(t, "git, and a checkout that has the commit "+firstReleaseCommit, err)
	}
	path, err := buildFirstRelease()
	Must(t, err)
	return path
}

var buildFirstRelease = sync.OnceValues(func() (string, error) {
	dir := filepath.Dir(binary)
	sources, path := filepath.Join(dir, firstReleaseCommit), filepath.Join(dir, "weir-"+firstReleaseCommit)
	if err := run(root, "git", "archive", "--prefix", firstReleaseCommit+"/", "-o", sources+".tar", firstReleaseCommit); err != nil {
		return "", err
	}
	if err := run(dir, "tar", "-xf", sources+".tar"); err != nil {
		return "", err
	}
	return path, run(sources, "go", "build", "-buildvcs=false", "-ldflags", "-X github.com/weirflow/weir/cli.linkedVersion="+firstReleaseCommit, "-o", path, ".")
})

func run(dir string, command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
