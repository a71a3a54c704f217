package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

func addAllNamespaces(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("all-namespaces", "A", false, "list every namespace")
}

// listing is a paged list of things, which belong to a namespace unless clusterWide is set.
type listing[T any] struct {
	things      string
	clusterWide bool
	read        func(*api.Client, api.Page) ([]T, api.Meta, error)
	name        func(T) string
	draw        func([]T) []string
}

// print reads all the pages and prints them. An empty list has no text, not even a heading.
func (l listing[T]) print(a *app, out *printer, allNamespaces bool) error {
	client := a.client
	if allNamespaces {
		client = client.InNamespace(api.AllNamespaces)
	}
	list, err := collect(api.All(func(page api.Page) ([]T, api.Meta, error) { return l.read(client, page) }))
	if err != nil {
		return err
	}
	return out.print(list, mapped(list, l.name), func() []string {
		if len(list) > 0 {
			return l.draw(list)
		}
		where := "namespace " + client.Namespace()
		if l.clusterWide {
			where = "the cluster"
		} else if client.Namespace() == api.AllNamespaces {
			where = "any namespace"
		}
		a.stderr.print("No " + l.things + " found in " + where + ".")
		return nil
	})
}
