package artifact

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// fetchGit has the agent make the checkout, as the supervisor cannot wait for a command of its own.
func (l *loading) fetchGit(ctx context.Context, a *structs.Artifact) (name string, err error) {
	const tries = 3
	for range tries {
		tarball := l.throughAgent(ctx, a)
		name, err = l.grow(func(t *tree) error { return t.untar(tarball, "") })
		_ = tarball.Close() // never fails
		if !errors.Is(err, errCheckoutCut) {
			break
		}
	}
	return name, err
}

func (s *Store) checkouts() string { return filepath.Join(s.dir, "git") }

// checkOut writes a plain tarball of what is in a fresh checkout.
func (s *Store) checkOut(ctx context.Context, order *structs.ArtifactOrder, out io.Writer) (err error) {
	defer func() {
		if disk.IsFull(err) {
			err = driver.FileError("making a checkout", err)
		}
	}()
	if err := checkGit(order.Git); err != nil {
		return err
	}
	if err := os.MkdirAll(s.checkouts(), 0o700); err != nil {
		return err
	}
	home, err := os.MkdirTemp(s.checkouts(), "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, driver.RemoveAll(home)) }()
	g, err := newGit(home, order.Git, order.Credentials)
	if err != nil {
		return err
	}
	if err := g.clone(ctx, order.Git); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(out, bufferBytes)
	archive := tar.NewWriter(buffered)
	if err := archive.AddFS(os.DirFS(g.work)); err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func checkGit(source *spec.GitArtifact) error {
	for _, word := range append([]string{source.Revision, source.Branch}, source.Fetch...) {
		if strings.HasPrefix(word, "-") {
			return fmt.Errorf("git.revision, git.branch and git.fetch cannot begin with a dash, as %.80q does", word)
		}
	}
	if source.SingleBranch && source.Branch == "" {
		return errors.New("git.singleBranch needs git.branch")
	}
	if source.Depth != nil && *source.Depth < 0 {
		return errors.New("git.depth cannot be negative")
	}
	return nil
}

func (g *git) clone(ctx context.Context, source *spec.GitArtifact) error {
	var depth []string
	if source.Depth != nil && *source.Depth > 0 {
		depth = []string{"--depth=" + strconv.FormatInt(*source.Depth, 10)}
	}
	fetch := func(refspecs ...string) error {
		return g.run(ctx, "fetch", append(depth, "--update-head-ok"), append([]string{"origin"}, refspecs...)...)
	}
	options := append([]string{"--no-single-branch"}, depth...)
	if source.SingleBranch {
		options[0] = "--single-branch"
	}
	if source.Branch != "" {
		options = append(options, "--branch="+source.Branch)
	}
	if source.Revision != "" {
		options = append(options, "--no-checkout")
	}
	if err := g.run(ctx, "clone", options, g.repo, "."); err != nil {
		return err
	}
	if len(source.Fetch) > 0 {
		if err := fetch(source.Fetch...); err != nil {
			return err
		}
	}
	if source.Revision != "" {
		commit := g.resolve(ctx, source.Revision, "origin/"+source.Revision)
		if commit == "" {
			// It may be beyond the depth, or on no branch.
			if err := fetch(source.Revision); err != nil {
				return fmt.Errorf("the repository has no revision %.80q: %w", source.Revision, err)
			}
			commit = "FETCH_HEAD"
		}
		if err := g.run(ctx, "checkout", []string{"--force", "--detach", commit}); err != nil {
			return err
		}
	}
	if _, err := os.Lstat(filepath.Join(g.work, ".gitmodules")); err != nil || source.DisableSubmodules {
		return nil
	}
	return g.run(ctx, "submodule", []string{"update", "--init", "--recursive"})
}

// resolve returns the commit of the first name that has one, or nothing.
func (g *git) resolve(ctx context.Context, names ...string) string {
	for _, name := range names {
		if commit, err := g.output(ctx, "rev-parse", "--verify", "--quiet", name+"^{commit}"); err == nil {
			return commit
		}
	}
	return ""
}
