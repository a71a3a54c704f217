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
	"github.com/weirflow/weir/client/artifact"
)

func (a *app) cpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cp WORKFLOW FOLDER",
		Short:   "Download a workflow's output artifacts",
		Long:    "Download a workflow's output artifacts, as they are stored: a packed one stays packed. Each file's sum is checked, and its path printed.",
		Example: "  weir cp @latest out --artifact-name report --path '{stepName}'",
		Args:    arguments(2, 2),
	}
	flags := cmd.Flags()
	name, template := flags.String("artifact-name", "", "only the artifacts of this `NAME`"), flags.String("template-name", "", "only those of this `TEMPLATE`'s steps")
	node := flags.String("node-id", "", "only those of the step with this `ID`, name or display name")
	layout := flags.String("path", "{namespace}/{workflowName}/{nodeId}/outputs/{artifactName}",
		"the `FOLDER` of each, in which {templateName} and {stepName} work too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		w, err := a.findAnywhere(ctx, args[0])
		if err != nil {
			return err
		}
		key := a.follower(w).key()
		all, err := collect(api.All(func(page api.Page) ([]api.StoredArtifact, api.Meta, error) {
			return a.client.Artifacts(ctx, key, api.ArtifactListOptions{Page: page, Archived: w.Status.Archived})
		}))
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
		return each(a, cmd, all, func(s api.StoredArtifact) error {
			path := filepath.Join(args[1], placeOf(*layout, w, s))
			if written[path] {
				return fmt.Errorf("%s would be written twice; put {nodeId} or {artifactName} in --path", path)
			}
			written[path] = true
			if err := a.download(ctx, key, s, path); err != nil {
				return fmt.Errorf("%s of %s: %w", s.Name, s.Step, err)
			}
			a.stdout.print(path)
			return nil
		})
	}
	return a.remote(cmd)
}

// placeOf makes each value one name, since a workflow chooses them.
func placeOf(layout string, w *api.Workflow, s api.StoredArtifact) string {
	one := func(name string) string {
		name = strings.NewReplacer("/", "_", `\`, "_").Replace(name)
		if strings.Trim(name, ".") == "" {
			return "_" + name
		}
		return name
	}
	return filepath.Join(strings.NewReplacer(
		"{namespace}", one(w.Metadata.Namespace), "{workflowName}", one(w.Metadata.Name), "{nodeId}", one(s.StepID),
		"{templateName}", one(s.Template), "{stepName}", one(s.DisplayName), "{artifactName}", one(s.Name),
	).Replace(layout), one(s.File))
}

// download leaves the whole artifact at path, or nothing. It replaces a file, but no folder.
func (a *app) download(ctx context.Context, workflow string, s api.StoredArtifact, path string) error {
	body, err := a.client.OpenArtifact(ctx, workflow, s)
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

	hash, draft := sha256.New(), filepath.Join(staging, "draft")
	if hashed := io.TeeReader(body, hash); !s.Tree {
		err = copyTo(draft, hashed)
	} else if err = artifact.UnpackAt(hashed, draft); err == nil {
		_, err = io.Copy(io.Discard, hashed) // The sum covers the tarball's padding.
	}
	switch {
	case err != nil:
		return err
	case s.SHA256 != "" && hex.EncodeToString(hash.Sum(nil)) != s.SHA256:
		return errors.New("its checksum does not match")
	}
	return os.Rename(draft, path)
}

func copyTo(path string, from io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}
