// Package harness builds the weir binary and drives it as a user would: commands, agents, and tasks that
// wait for the test's word. All that it starts listens on loopback and ends with the test.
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

// patience bounds every wait. It is long because it only has to tell a hang from a busy machine.
const patience = 2 * time.Minute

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

// lookAtSources makes go test's cache, which notes the files that a running test looks at, depend on the binary's sources.
var lookAtSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
})

// Path returns the place of a file of the repository.
func Path(parts ...string) string { return filepath.Join(root, filepath.Join(parts...)) }

// Until waits for a condition that has no way to announce itself.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end, pause := time.Now().Add(patience), time.Millisecond; !holds(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// releasedCommit is the first release, which writes format 1.
const releasedCommit = "73705b3"

// Released returns the path of the first release's binary, which it builds from the repository's history.
func Released(t testing.TB) string {
	t.Helper()
	if err := run(root, "git", "cat-file", "-e", releasedCommit+"^{commit}"); err != nil {
		testenv.Lacks(t, "git, and a checkout that has the commit "+releasedCommit, err)
	}
	path, err := buildReleased()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var buildReleased = sync.OnceValues(func() (string, error) {
	dir := filepath.Dir(binary)
	sources, path := filepath.Join(dir, releasedCommit), filepath.Join(dir, "weir-"+releasedCommit)
	if err := run(root, "git", "archive", "--prefix", releasedCommit+"/", "-o", sources+".tar", releasedCommit); err != nil {
		return "", err
	}
	if err := run(dir, "tar", "-xf", sources+".tar"); err != nil {
		return "", err
	}
	return path, run(sources, "go", "build", "-buildvcs=false", "-ldflags", "-X github.com/weirflow/weir/cli.linkedVersion="+releasedCommit, "-o", path, ".")
})

func run(dir string, command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
