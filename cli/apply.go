package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec/manifest"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE|FOLDER...",
		Short: "Create or update the templates, CronWorkflows, ConfigMaps, Secrets and claims of files",
		Long: `Create or update the templates, CronWorkflows, ConfigMaps, Secrets and claims of files, all or none. Workflows are skipped.
What "weir cron suspend", "weir cron resume" and "weir lock set" have set holds until the file changes that value.`,
		Args: arguments(1, unlimited),
	}
	out, options := a.printer(cmd), api.ApplyOptions{}
	cmd.Flags().BoolVar(&options.CreateOnly, "create-only", false, "leave objects that exist as they are; this needs only submit rights")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		paths, err := expandFolders(args)
		if err != nil {
			return err
		}
		bundle, err := a.loadValid(paths, manifest.Options{Purpose: manifest.Run, SkipWorkflows: true})
		if err != nil {
			return err
		}
		if len(otherObjects(bundle)) == 0 {
			return errors.New("the files hold nothing to apply; `weir submit` starts workflows")
		}
		changes, err := a.store(cmd.Context(), a.client, bundle, options)
		if api.CodeOf(err) == api.CodeForbidden && !options.CreateOnly {
			return fmt.Errorf("%w; with submit rights, --create-only stores what does not exist yet", err)
		} else if err != nil {
			return err
		}
		return out.print(changes, mapped(changes, func(c api.ObjectChange) string { return c.Name }), func() []string {
			return mapped(changes, func(c api.ObjectChange) string {
				return fmt.Sprintf("%s %s %s", strings.ToLower(c.Kind), c.Name, c.Change)
			})
		})
	}
	return a.remote(cmd)
}

// otherObjects lists a bundle's objects other than workflows.
func otherObjects(bundle *manifest.Bundle) []any {
	return slices.Concat(mapped(bundle.ConfigMaps, asDocument), mapped(bundle.Secrets, asDocument), mapped(bundle.PersistentVolumeClaims, asDocument),
		mapped(bundle.WorkflowTemplates, asDocument), mapped(bundle.ClusterWorkflowTemplates, asDocument), mapped(bundle.CronWorkflows, asDocument))
}

// store applies a bundle's objects other than workflows, in one request.
func (a *app) store(ctx context.Context, client *api.Client, bundle *manifest.Bundle, options api.ApplyOptions) ([]api.ObjectChange, error) {
	objects := otherObjects(bundle)
	if len(objects) == 0 {
		return nil, nil
	}
	file, err := documents(objects...)
	if err != nil {
		return nil, err
	}
	result, err := client.Apply(ctx, file, options)
	if err != nil {
		return nil, err
	}
	a.warnAnew(bundle, result.Warnings)
	return result.Objects, nil
}

func asDocument[T any](object T) any { return object }

// warnAnew prints those of an agent's warnings that loading the bundle did not already give, with better places, and each only once.
func (a *app) warnAnew(bundle *manifest.Bundle, warnings []api.Fault) {
	for _, w := range warnings {
		if !slices.ContainsFunc(bundle.Faults, func(f manifest.Fault) bool { return strings.HasSuffix(w.Message, f.Message) }) {
			a.warnf("%s", w.Message)
			bundle.Faults = append(bundle.Faults, manifest.Fault{Message: w.Message, Warning: true})
		}
	}
}
