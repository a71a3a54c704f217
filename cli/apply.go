package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec/manifest"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE|FOLDER...",
		Short: "Create or update the templates, CronWorkflows, ConfigMaps, Secrets and claims of files",
		Long: `Create or update the templates, CronWorkflows, ConfigMaps, Secrets and claims of files, all or none. Workflows are skipped.
What "weir cron suspend", "weir cron resume" and "weir lock set" have set holds until the file changes that value.`,
		Args: command.Arguments(1, command.Unlimited),
	}
	out, options := a.AddOutput(cmd), api.ApplyOptions{}
	cmd.Flags().BoolVar(&options.CreateOnly, "create-only", false, "leave objects that exist as they are; this needs only submit rights")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		paths, err := files.ExpandFolders(args)
		if err != nil {
			return err
		}
		bundle, err := files.LoadValid(a.Env, paths, manifest.Options{Purpose: manifest.Run, SkipWorkflows: true})
		if err != nil {
			return err
		}
		if len(files.OtherObjects(bundle)) == 0 {
			return errors.New("the files hold nothing to apply; `weir submit` starts workflows")
		}
		changes, err := files.Store(cmd.Context(), a.Env, a.Client, bundle, options)
		if api.CodeOf(err) == api.CodeForbidden && !options.CreateOnly {
			return fmt.Errorf("%w; with submit rights, --create-only stores what does not exist yet", err)
		} else if err != nil {
			return err
		}
		return out.Print(changes, lists.Map(changes, func(c api.ObjectChange) string { return c.Name }), func() []string {
			return lists.Map(changes, func(c api.ObjectChange) string {
				return fmt.Sprintf("%s %s %s", strings.ToLower(c.Kind), c.Name, c.Change)
			})
		})
	}
	return a.remote(cmd)
}
