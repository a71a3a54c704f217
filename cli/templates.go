package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec"
)

// specKind is a kind of object that has a spec, which get shows as YAML.
func specKind(name string, kind api.Kind) objectKind[api.Object] {
	return objectKind[api.Object]{
		name: name, word: string(kind), clusterWide: kind == api.KindClusterTemplate,
		metadata: func(o *api.Object) api.Metadata { return o.Metadata },
		list: func(c *api.Client, ctx context.Context, options api.ListOptions) ([]api.Object, api.Meta, error) {
			return c.Objects(ctx, kind, options)
		},
		get: func(c *api.Client, ctx context.Context, name string, q api.Query) (*api.Object, api.Meta, error) {
			return c.Object(ctx, kind, name, q)
		},
		remove: func(c *api.Client, ctx context.Context, name string, options api.WriteOptions) (*api.Object, error) {
			return c.DeleteObject(ctx, kind, name, options)
		},
		drawList: func(s render.Style, list []api.Object, withNamespace bool) []string {
			return s.Objects(list, withNamespace, time.Now())
		},
		draw: func(s render.Style, o *api.Object) []string {
			text, _ := toYAML(o.Spec) // It came as JSON.
			return paragraphs(s.Object(o, time.Now()), strings.Split(render.Printable(strings.TrimSpace(string(text))), "\n"))
		},
	}
}

func (a *app) templateCommands() []*cobra.Command {
	return []*cobra.Command{
		specKind(spec.KindWorkflowTemplate, api.KindTemplate).command(a, "List, show and delete WorkflowTemplates"),
		specKind(spec.KindClusterWorkflowTemplate, api.KindClusterTemplate).command(a, "List, show and delete ClusterWorkflowTemplates"),
		specKind(spec.KindCronWorkflow, api.KindCron).command(a, "List, show, suspend and delete CronWorkflows; a deletion takes their workflows too",
			a.cronVerb("suspend", "suspended", "Drop a CronWorkflow's instants until it is resumed", (*api.Client).SuspendCron),
			a.cronVerb("resume", "resumed", "Let a CronWorkflow fire again", (*api.Client).ResumeCron)),
		specKind(spec.KindPersistentVolumeClaim, api.KindClaim).command(a, "List, show and delete PersistentVolumeClaims"),
	}
}

func (a *app) cronVerb(verb, done, short string, act func(*api.Client, context.Context, string, api.WriteOptions) (*api.Object, error)) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME...", Short: short, Args: arguments(1, unlimited)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return each(a, cmd, names, func(name string) error {
			cron, err := act(a.client, cmd.Context(), name, api.WriteOptions{})
			if err != nil {
				return err
			}
			return out.printOne(cron, name, "cronworkflow "+name+" "+done)
		})
	}
	return a.remote(cmd)
}
