// Package git is the store of artifacts that are checkouts of a git repository. It can only be read.
// Start with Relay, which makes the checkout; command.go runs git safely.
package git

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

	"github.com/weirflow/weir/client/artifact/backend"
	"github.com/weirflow/weir/client/artifact/relay"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
)

type repository struct{ backend.Base }

// Open returns the backend of a git artifact.
func Open(base backend.Base) (backend.Backend, error) { return &repository{base}, nil }

func checkoutsIn(dir string) string { return filepath.Join(dir, "git") }

// RemoveCheckouts removes those that a killed agent has left in dir. Any that stay are in nobody's way.
func RemoveCheckouts(dir string) { _ = driver.RemoveAll(checkoutsIn(dir)) }

// Get has the agent make the checkout, because the supervisor cannot wait for a command of its own.
// The read cannot resume, since no two checkouts are the same byte for byte.
func (r *repository) Get(ctx context.Context, _ string) (backend.Content, error) {
	return backend.Content{ReadCloser: relay.NewReader(ctx, r.Base, false), Entries: true}, nil
}

// Relay makes a fresh checkout, and writes its entries as a plain tarball.
func (r *repository) Relay(ctx context.Context, _ transport.Caller, w io.Writer) (err error) {
	const frameBytes = 128 << 10
	defer func() {
		if disk.IsFull(err) {
			err = driver.FileError("making a checkout", err)
		}
	}()
	if err := checkOptions(r.Request.Git); err != nil {
		return err
	}
	if err := os.MkdirAll(checkoutsIn(r.Dir), 0o700); err != nil {
		return err
	}
	home, err := os.MkdirTemp(checkoutsIn(r.Dir), "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, driver.RemoveAll(home)) }()
	g, err := r.newRunner(home)
	if err != nil {
		return err
	}
	if err := g.checkOut(ctx, r.Request.Git); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, frameBytes)
	archive := tar.NewWriter(buffered)
	if err := archive.AddFS(os.DirFS(g.workTree)); err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func checkOptions(source *spec.GitArtifact) error {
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

// checkOut clones the repository into the work tree, and then fetches and checks out what the source asks for.
func (g *runner) checkOut(ctx context.Context, source *spec.GitArtifact) error {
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
			// The clone lacks a revision that is beyond its depth, or on no branch.
			if err := fetch(source.Revision); err != nil {
				return fmt.Errorf("the repository has no revision %.80q: %w", source.Revision, err)
			}
			commit = "FETCH_HEAD"
		}
		if err := g.run(ctx, "checkout", []string{"--force", "--detach", commit}); err != nil {
			return err
		}
	}
	if _, err := os.Lstat(filepath.Join(g.workTree, ".gitmodules")); err != nil || source.DisableSubmodules {
		return nil
	}
	return g.run(ctx, "submodule", []string{"update", "--init", "--recursive"})
}

// resolve returns the commit of the first name that has one, or nothing.
func (g *runner) resolve(ctx context.Context, names ...string) string {
	for _, name := range names {
		if commit, err := g.output(ctx, "rev-parse", "--verify", "--quiet", name+"^{commit}"); err == nil {
			return commit
		}
	}
	return ""
}
