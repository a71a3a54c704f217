package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

// objectKind is a kind of object that `weir apply` stores, and that has the verbs list, get and delete.
type objectKind[T any] struct {
	// name is the kind as files spell it, and word its command if that is not the name in lower case.
	name, word string
	// clusterWide is set if its objects lie in no namespace.
	clusterWide bool
	metadata    func(*T) api.Metadata
	list        func(*api.Client, context.Context, api.ListOptions) ([]T, api.Meta, error)
	get         func(*api.Client, context.Context, string, api.Query) (*T, api.Meta, error)
	remove      func(*api.Client, context.Context, string, api.WriteOptions) (*T, error)
	drawList    func(style render.Style, list []T, withNamespace bool) []string
	draw        func(render.Style, *T) []string
}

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
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List " + k.name + "s", Args: arguments(0, 0)}
	out, all := a.printer(cmd), new(false)
	if !k.clusterWide {
		all = addAllNamespaces(cmd)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return listing[T]{
			things: k.name + "s", clusterWide: k.clusterWide,
			read: func(client *api.Client, page api.Page) ([]T, api.Meta, error) {
				return k.list(client, cmd.Context(), api.ListOptions{Page: page})
			},
			name: func(object T) string { return k.metadata(&object).Name },
			draw: func(list []T) []string { return k.drawList(a.stdout.page(), list, *all) },
		}.print(a, out, *all)
	}
	return k.remote(a, cmd)
}

func (k objectKind[T]) getCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "get NAME...", Short: "Show " + k.name + "s", Args: arguments(1, unlimited)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return each(a, cmd, names, func(name string) error {
			object, _, err := k.get(a.client, cmd.Context(), name, api.Query{})
			if err != nil {
				return err
			}
			return out.printBlock(object, k.metadata(object).Name, k.draw(a.stdout.page(), object))
		})
	}
	return k.remote(a, cmd)
}

func (k objectKind[T]) deleteCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME...", Short: "Remove " + k.name + "s", Args: arguments(1, unlimited)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return each(a, cmd, names, func(name string) error {
			object, err := k.remove(a.client, cmd.Context(), name, api.WriteOptions{})
			if err != nil {
				return err
			}
			return out.printOne(object, name, strings.ToLower(k.name)+" "+name+" deleted")
		})
	}
	return k.remote(a, cmd)
}
