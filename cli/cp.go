package cli

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/watch"
	"github.com/weirflow/weir/client/artifact"
)

func (a *app) cpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cp WORKFLOW FOLDER",
		Short:   "Download a workflow's output artifacts",
		Long:    "Download a workflow's output artifacts, as they are stored: a packed one stays packed. Each file's sum is checked, and its path printed.",
		Example: "  weir cp @latest out --artifact-name report --path '{stepName}'",
		Args:    command.Arguments(2, 2),
	}
	flags := cmd.Flags()
	name := flags.String("artifact-name", "", "only the artifacts of this `NAME`")
	template := flags.String("template-name", "", "only those of this `TEMPLATE`'s steps")
	node := flags.String("node-id", "", "only those of the step with this `ID`, name or display name")
	layout := flags.String("path", "{namespace}/{workflowName}/{nodeId}/outputs/{artifactName}",
		"the `FOLDER` of each, in which {templateName} and {stepName} work too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		w, err := a.findAnywhere(ctx, args[0])
		if err != nil {
			return err
		}
		key := watch.NewFollower(a.Env, w).Key()
		all, err := command.AllPages(func(page api.Page) ([]api.StoredArtifact, api.Meta, error) {
			return a.Client.Artifacts(ctx, key, api.ArtifactListOptions{Page: page, Archived: w.Status.Archived})
		})
		if err != nil {
			return err
		}
		all = slices.DeleteFunc(all, func(s api.StoredArtifact) bool {
			return *name != "" && s.Name != *name || *template != "" && s.Template != *template ||
				*node != "" && !slices.Contains([]string{s.StepID, s.Step, s.DisplayName}, *node)
		})
		if len(all) == 0 {
			return fmt.Errorf("workflow %s has no output artifact that matches", w.Metadata.Name)
		}
		written := map[string]bool{}
		return command.Each(a.Env, cmd, all, func(s api.StoredArtifact) error {
			path := filepath.Join(args[1], artifactPath(*layout, w, s))
			if written[path] {
				return fmt.Errorf("%s would be written twice; put {nodeId} or {artifactName} in --path", path)
			}
			written[path] = true
			if err := a.download(ctx, key, s, path); err != nil {
				return fmt.Errorf("%s of %s: %w", s.Name, s.Step, err)
			}
			a.Stdout.Print(path)
			return nil
		})
	}
	return a.remote(cmd)
}

// artifactPath fills in --path. A workflow chooses the values, so each is made a single name that cannot lead out of the folder.
func artifactPath(layout string, w *api.Workflow, s api.StoredArtifact) string {
	safe := func(name string) string {
		name = strings.NewReplacer("/", "_", `\`, "_").Replace(name)
		if strings.Trim(name, ".") == "" {
			return "_" + name
		}
		return name
	}
	return filepath.Join(strings.NewReplacer(
		"{namespace}", safe(w.Metadata.Namespace), "{workflowName}", safe(w.Metadata.Name), "{nodeId}", safe(s.StepID),
		"{templateName}", safe(s.Template), "{stepName}", safe(s.DisplayName), "{artifactName}", safe(s.Name),
	).Replace(layout), safe(s.File))
}

// download leaves the whole artifact at path, or nothing. It replaces a file, but no folder.
func (a *app) download(ctx context.Context, workflow string, s api.StoredArtifact, path string) error {
	body, err := a.Client.OpenArtifact(ctx, workflow, s)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(filepath.Dir(path), ".weir-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	staged := filepath.Join(staging, "artifact")
	hash := sha256.New()
	if err := saveArtifact(io.TeeReader(body, hash), s.Tree, staged); err != nil {
		return err
	}
	if s.SHA256 != "" && hex.EncodeToString(hash.Sum(nil)) != s.SHA256 {
		return errors.New("its checksum does not match")
	}
	return os.Rename(staged, path)
}

// saveArtifact reads from to its end, and writes it as a file or, if it is the tarball of a tree, as a folder.
func saveArtifact(from io.Reader, isTree bool, path string) error {
	if isTree {
		if err := artifact.UnpackAt(from, path); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, from) // The checksum covers the tarball's padding too.
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}
