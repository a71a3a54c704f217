package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
)

func (a *app) imageCommand() *cobra.Command {
	return noun("image", "List, pull, load and prune the images of nodes with the oci driver", a.imageList(), a.imagePull(), a.imageLoad(), a.imagePrune())
}

func (a *app) imageList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the images that the nodes keep", Args: command.Arguments(0, 0)}
	a.onImageNodes(cmd, render.Style.Images, func(run *imageRun, _ []string) error {
		run.each(func(ctx context.Context, node api.Node) (*api.NodeImages, error) {
			return a.Client.Images(ctx, node.ID)
		})
		return nil
	})
	return a.allNamespaces(cmd)
}

func (a *app) imagePull() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pull IMAGE...",
		Short: "Pull images before a task needs them",
		Long:  "Have the nodes ask the registry for each image, and pull what they lack of it. Each node uses its own mirrors, CAs and logins.",
		Example: `  weir image pull python:3.13-slim
  weir image pull registry.example.com/team/tool:1.2 --secret registry-login -n team --node gpu1`,
		Args: command.Arguments(1, command.Unlimited),
	}
	secrets := cmd.Flags().StringSlice("secret", nil, "log in with this `SECRET` of the namespace, as imagePullSecrets does (repeatable)")
	a.onImageNodes(cmd, render.ImagesDone("pulled"), func(run *imageRun, images []string) error {
		progress := render.NewProgress(a.Stderr, a.Stderr.Style)
		defer progress.Close()
		for _, image := range images {
			run.each(func(ctx context.Context, node api.Node) (*api.NodeImages, error) {
				defer progress.End(node.Name)
				report := func(text string) { progress.Set(node.Name, text) }
				return a.Client.PullImage(ctx, node.ID, image, api.PullOptions{Secrets: *secrets, Progress: report})
			})
		}
		return nil
	})
	return a.remote(cmd)
}

func (a *app) imageLoad() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load FILE",
		Short: "Give the nodes the images in a file, with no registry",
		Long: `Give the nodes the images in a file, or with - in standard input. That is an archive of "docker save" or "podman save", or a tarball of an OCI layout.
They replace any images of the same names, for the tasks of every namespace.`,
		Example: `  weir image load tool.tar
  docker save tool:1 | weir image load --local -`,
		Args: command.Arguments(1, 1),
	}
	name := cmd.Flags().String("name", "", "give this `NAME` to the only image, or to the only one that has none")
	a.onImageNodes(cmd, render.ImagesDone("loaded"), func(run *imageRun, args []string) error {
		archive := a.Stdin
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			archive = file
		} else if file, ok := archive.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return command.Usagef("standard input is a terminal; pipe an archive into it, as from `docker save`")
		}
		open, release, err := shareArchive(archive, len(run.nodes))
		if err != nil {
			return err
		}
		defer release()
		run.each(func(ctx context.Context, node api.Node) (*api.NodeImages, error) {
			return a.Client.LoadImages(ctx, node.ID, open(), api.LoadOptions{Name: *name})
		})
		return nil
	})
	return a.allNamespaces(cmd)
}

// shareArchive lets several readers each read all of an archive. What comes through a pipe first goes to a temporary file, unless there is only one.
func shareArchive(archive io.Reader, readers int) (open func() io.Reader, release func(), _ error) {
	if file, ok := archive.(*os.File); ok {
		info, err := file.Stat()
		start, seekErr := file.Seek(0, io.SeekCurrent)
		if err == nil && seekErr == nil && info.Mode().IsRegular() {
			return func() io.Reader { return io.NewSectionReader(file, start, info.Size()-start) }, func() {}, nil
		}
		if err == nil && info.IsDir() {
			return nil, nil, fmt.Errorf("%s is a folder; if it is an OCI layout, pipe in `tar -c -C %[1]s .`", file.Name())
		}
	}
	if readers == 1 {
		return func() io.Reader { return archive }, func() {}, nil
	}
	spool, err := os.CreateTemp("", "weir-image-")
	if err != nil {
		return nil, nil, err
	}
	removeErr := os.Remove(spool.Name()) // It then goes with the process, however that ends.
	size, err := io.Copy(spool, archive)
	if err := errors.Join(removeErr, err); err != nil {
		spool.Close()
		return nil, nil, fmt.Errorf("copying the archive to a temporary file, to send it to several nodes: %w", err)
	}
	return func() io.Reader { return io.NewSectionReader(spool, 0, size) }, func() { spool.Close() }, nil
}

func (a *app) imagePrune() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune [IMAGE...]",
		Short: "Remove images that no task uses",
		Long:  "Remove the named images, or else all that were pulled. An image stays while a task runs in it.",
	}
	cmd.Args = command.Arguments(0, command.Unlimited)
	all := cmd.Flags().Bool("all", false, "also remove the images that were loaded from a file, which no registry may have")
	a.onImageNodes(cmd, render.ImagesDone("removed"), func(run *imageRun, names []string) error {
		run.each(func(ctx context.Context, node api.Node) (*api.NodeImages, error) {
			return a.Client.PruneImages(ctx, node.ID, api.PruneOptions{Names: names, All: *all})
		})
		return nil
	})
	return a.allNamespaces(cmd)
}
