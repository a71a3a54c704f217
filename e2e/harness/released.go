package harness

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
)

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
