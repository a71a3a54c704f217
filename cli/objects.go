package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/spec"
)

// objectKind is a kind of object that `weir apply` stores. Each has a command with the verbs list, get and delete.
type objectKind[T any] struct {
	// name is the kind as files spell it. word is its command, if that is not the name in lower case.
	name, word string
	// clusterWide is set if its objects lie in no namespace.
	clusterWide bool
	metadata    func(*T) api.Metadata
	list        func(*api.Client, context.Context, api.ListOptions) ([]T, api.Meta, error)
	get         func(*api.Client, context.Context, string, api.Query) (*T, api.Meta, error)
	remove      change[T]
	drawList    func(style render.Style, list []T, withNamespace bool) []string
	draw        func(render.Style, *T) []string
}

// command returns the kind's command, with more verbs after the usual three.
func (k objectKind[T]) command(a *app, short string, more ...*cobra.Command) *cobra.Command {
	verbs := append([]*cobra.Command{k.listCommand(a), k.getCommand(a), k.deleteCommand(a)}, more...)
	return noun(cmp.Or(k.word, strings.ToLower(k.name)), short, verbs...)
}

func (k objectKind[T]) remote(a *app, cmd *cobra.Command) *cobra.Command {
	if k.clusterWide {
		return a.clusterWide(cmd)
	}
	return a.remote(cmd)
}

func (k objectKind[T]) listCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List " + k.name + "s", Args: command.Arguments(0, 0)}
	out := a.AddOutput(cmd)
	all := new(false)
	if !k.clusterWide {
		all = addAllNamespaces(cmd)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return k.printList(cmd.Context(), a, out, *all) }
	return k.remote(a, cmd)
}

func (k objectKind[T]) printList(ctx context.Context, a *app, out *command.Printer, allNamespaces bool) error {
	return listing[T]{
		things: k.name + "s", clusterWide: k.clusterWide,
		readPage: func(client *api.Client, page api.Page) ([]T, api.Meta, error) {
			return k.list(client, ctx, api.ListOptions{Page: page})
		},
		name: func(object T) string { return k.metadata(&object).Name },
		draw: func(list []T) []string { return k.drawList(a.Stdout.Page(), list, allNamespaces) },
	}.print(a, out, allNamespaces)
}

func (k objectKind[T]) getCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "get NAME...", Short: "Show " + k.name + "s", Args: command.Arguments(1, command.Unlimited)}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return command.Each(a.Env, cmd, names, func(name string) error {
			object, _, err := k.get(a.Client, cmd.Context(), name, api.Query{})
			if err != nil {
				return err
			}
			return out.PrintBlock(object, k.metadata(object).Name, k.draw(a.Stdout.Page(), object))
		})
	}
	return k.remote(a, cmd)
}

func (k objectKind[T]) deleteCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME...", Short: "Remove " + k.name + "s"}
	return k.remote(a, changeEach(a, cmd, k.remove, strings.ToLower(k.name)+" %s deleted", nil))
}

// specKind returns a kind of object that has a spec, which get shows as YAML.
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
			text, _ := command.ToYAML(o.Spec) // What was read from JSON can be written.
			return render.Paragraphs(s.Object(o, time.Now()), strings.Split(render.Printable(strings.TrimSpace(string(text))), "\n"))
		},
	}
}

func (a *app) templateCommand() *cobra.Command {
	return specKind(spec.KindWorkflowTemplate, api.KindTemplate).command(a, "List, show and delete WorkflowTemplates")
}

func (a *app) clusterTemplateCommand() *cobra.Command {
	return specKind(spec.KindClusterWorkflowTemplate, api.KindClusterTemplate).command(a, "List, show and delete ClusterWorkflowTemplates")
}

func (a *app) cronCommand() *cobra.Command {
	suspend := &cobra.Command{Use: "suspend NAME...", Short: "Drop a CronWorkflow's instants until it is resumed"}
	resume := &cobra.Command{Use: "resume NAME...", Short: "Let a CronWorkflow fire again"}
	return specKind(spec.KindCronWorkflow, api.KindCron).command(a, "List, show, suspend and delete CronWorkflows; a deletion takes their workflows too",
		a.remote(changeEach(a, suspend, (*api.Client).SuspendCron, "cronworkflow %s suspended", nil)),
		a.remote(changeEach(a, resume, (*api.Client).ResumeCron, "cronworkflow %s resumed", nil)))
}

func (a *app) configMapCommand() *cobra.Command {
	var after string
	cmd := objectKind[api.ConfigMap]{
		name: "ConfigMap", metadata: func(m *api.ConfigMap) api.Metadata { return m.Metadata },
		list: (*api.Client).ConfigMaps, remove: (*api.Client).DeleteConfigMap,
		get: func(c *api.Client, ctx context.Context, name string, q api.Query) (*api.ConfigMap, api.Meta, error) {
			return c.ConfigMapAfter(ctx, name, after, q)
		},
		drawList: render.Style.ConfigMaps, draw: render.Style.ConfigMap,
	}.command(a, "List, show and delete ConfigMaps")
	get, _, _ := cmd.Find([]string{"get"}) // Every kind has this verb.
	get.Flags().StringVar(&after, "after", "", "of a memoization cache, which is shown 1 MiB at a time, show the keys above this `KEY`")
	return cmd
}

func (a *app) secretCommand() *cobra.Command {
	return objectKind[api.Secret]{
		name: "Secret", metadata: func(s *api.Secret) api.Metadata { return s.Metadata },
		list: (*api.Client).Secrets, get: (*api.Client).Secret, remove: (*api.Client).DeleteSecret,
		drawList: render.Style.Secrets, draw: render.Style.Secret,
	}.command(a, "List, describe and delete Secrets; their values are never shown")
}
